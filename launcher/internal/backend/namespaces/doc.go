// Package namespaces is the Linux backend. It runs in the supervisor, and controls the sandbox's init process,
// which is PID 1 in new user, PID, network, IPC and UTS namespaces. Each command has its own mount namespace.
package namespaces
