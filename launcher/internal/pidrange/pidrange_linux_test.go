package pidrange

import "testing"

func TestRangesAreDistinctAndBelowPIDMax(t *testing.T) {
	for _, pidMax := range []int{32768, 4194304} {
		seen := map[int]bool{}
		for index := range rangeCount {
			start := ComputeStart(uint8(index), pidMax)
			if seen[start] || start < reservedPIDs || start >= pidMax {
				t.Errorf("ComputeStart(%d, %d) = %d", index, pidMax, start)
			}
			seen[start] = true
		}
	}
}

func TestAcquireSkipsHeldRangeAndRotates(t *testing.T) {
	directory := t.TempDir()
	held := Acquire(directory)
	defer held.Release()
	previousIndex := held.Index
	for range 2 * rangeCount {
		lease := Acquire(directory)
		lease.Release()
		if lease.Index == held.Index || lease.Index == previousIndex {
			t.Fatalf("got index %d; %d is held and %d was the previous one", lease.Index, held.Index, previousIndex)
		}
		previousIndex = lease.Index
	}
}
