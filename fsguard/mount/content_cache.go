package mount

import "slices"

const (
	// minCachedBytes selects the CA bundles, which are most of a plan's size and rarely change.
	minCachedBytes   = 16 << 10
	contentSlotCount = 8
)

// ContentCache spares a plan the large contents that an earlier step has carried. The sender and the receiver of plans
// each have one, and must process the plans in the same order.
type ContentCache struct {
	slots    [contentSlotCount]string
	nextSlot int
}

// Compact returns a copy of steps in which each large content has a slot, and is omitted if that slot has it.
func (c *ContentCache) Compact(steps []Step) []Step {
	steps = slices.Clone(steps)
	for index := range steps {
		step := &steps[index]
		if len(step.Content) < minCachedBytes {
			continue
		}
		slot := slices.Index(c.slots[:], step.Content)
		if slot >= 0 {
			step.Content = ""
		} else {
			slot = c.nextSlot
			c.nextSlot = (slot + 1) % contentSlotCount
			c.slots[slot] = step.Content
		}
		step.ContentSlot = slot + 1
	}
	return steps
}

// Expand is the inverse of Compact. It changes steps in place.
func (c *ContentCache) Expand(steps []Step) {
	for index := range steps {
		step := &steps[index]
		if step.ContentSlot < 1 || step.ContentSlot > contentSlotCount {
			continue
		}
		if step.Content != "" {
			c.slots[step.ContentSlot-1] = step.Content
		}
		step.Content = c.slots[step.ContentSlot-1]
		step.ContentSlot = 0
	}
}
