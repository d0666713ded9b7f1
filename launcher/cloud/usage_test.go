package cloud

import (
	"testing"
	"time"
)

func TestComputeMeters(t *testing.T) {
	created := time.Unix(1_000_000, 0)
	record := UsageRecord{Created: created, StorageBytes: 10 * bytesPerGiB, Intervals: []Interval{
		{Start: created, End: created.Add(100 * time.Second), MemoryBytes: 2 * bytesPerGiB},
		{Start: created.Add(month/2 + 100*time.Second), MemoryBytes: bytesPerGiB},
	}}
	end := created.Add(month/2 + 150*time.Second)
	expected := Meters{ComputeSeconds: 150, MemoryGiBSeconds: 250, StorageGiBMonths: 5}
	if got := record.ComputeMeters(end); got != expected {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
	record.Deleted = end
	if got := record.ComputeMeters(end.Add(month)); got != expected {
		t.Errorf("after the deletion: got %+v, expected %+v", got, expected)
	}
}
