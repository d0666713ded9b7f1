// Package seatbelt is the macOS backend. Each command runs under sandbox-exec with its own profile, and
// reaches the network through a proxy on the host's loopback interface.
//
// The package also compiles on Linux, where its tests replace sandbox-exec with a stub that enforces nothing.
package seatbelt
