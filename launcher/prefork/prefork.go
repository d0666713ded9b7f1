// Package prefork starts a sandbox's init process, which package launcher then adopts.
// It is not a supported API.
//
// The init process takes about as long to start as a large program takes to initialize. A program that
// will open a sandbox can overlap the two by calling [StartEarly] from the init function of a package with
// few imports. That saves about 2 ms.
package prefork

// InitProcessName is the argv[0] that makes a program that imports launcher run as the init process.
const InitProcessName = "sluice-init"

// ControlFD is the descriptor of the control socket in the init process.
const ControlFD = 3
