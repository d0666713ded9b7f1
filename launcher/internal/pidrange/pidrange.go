// Package pidrange gives each of a user's sandboxes its own range of process ids.
//
// Sandboxes of one project share /tmp but not a pid namespace, so names such as /tmp/out.$$ would collide.
// There are 256 ranges, assigned round-robin. A sandbox that uses up its range continues into the next one.
package pidrange

import "math/bits"

const (
	rangeCount = 256
	// reservedPIDs is the kernel's RESERVED_PIDS. The threads of the init process have ids below it.
	reservedPIDs = 300
)

// ComputeStart returns the id at which the range with the given index starts in a namespace whose limit is pidMax.
// Reversing the bits puts consecutive indexes far apart: n of them are at least pidMax/2n from each other.
func ComputeStart(index uint8, pidMax int) int {
	return reservedPIDs + (pidMax-reservedPIDs)/rangeCount*int(bits.Reverse8(index))
}
