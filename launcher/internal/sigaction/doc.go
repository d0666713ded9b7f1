// Package sigaction changes signal dispositions without the Go runtime's knowledge, on Linux.
// Package os/signal cannot restore SIG_DFL for a signal that the runtime handles.
package sigaction
