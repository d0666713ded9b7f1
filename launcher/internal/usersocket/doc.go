// Package usersocket has the Unix sockets through which a user reaches a supervisor from outside any sandbox.
//
// They are in sluice's state directory, which no sandbox can access, and whose path may be too long for sockaddr_un.
// A server also checks each peer's user ID and, on Linux, its user namespace.
package usersocket
