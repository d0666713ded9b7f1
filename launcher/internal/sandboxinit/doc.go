// Package sandboxinit is the sandbox's init process (PID 1). The supervisor re-executes its own
// program in new user, PID, network, IPC and UTS namespaces, and this package's init function
// serves its requests instead of running main. Most other packages are never initialized.
//
// The process keeps its capabilities in those namespaces. It starts each command from a dedicated
// thread, which builds the command's file tree, drops every privilege, forks and exits. When the
// process exits, the kernel kills every other process in the sandbox.
//
// Its standard error is a pipe, from which the supervisor reports a panic.
package sandboxinit
