// Package control inspects and changes running sandboxes from outside. It is not a supported API.
//
// Each supervisor listens on one socket for each of its sandboxes, in the directory "running" of sluice's state
// directory. It accepts only its own user, from outside any sandbox. A connection carries one request and one reply.
//
//	sandbox, err := control.Select(host.StateDir(), "work", projectRoot)
//	if err == nil {
//		err = sandbox.Publish(netrule.PortMapping{HostPort: 3001, SandboxPort: 3000})
//	}
//
// A status has no arguments of commands, which may contain secrets. Its names and paths are untrusted text.
package control
