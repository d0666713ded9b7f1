// Package sessiond runs a [launcher.Session] in a daemon process, so that separate
// invocations of the command line can share it by name. It is not a supported API.
//
// The daemon's socket is in sluice's state directory, which no sandbox can access. The daemon
// accepts only clients that have its user ID and, on Linux, its user namespace.
//
// A connection starts with a greeting from the daemon, which has the session's [Status]. The client sends one
// request, and then only signals. The daemon sends events and notices, and then one final reply.
package sessiond
