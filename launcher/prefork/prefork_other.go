//go:build !linux

package prefork

// StartEarly does nothing, since only Linux has an init process.
func StartEarly() {}
