package cloud

import "time"

const (
	bytesPerGiB = 1 << 30
	// month is the average that storage is commonly billed by.
	month = 730 * time.Hour
)

// Interval is a period in which a session was active.
type Interval struct {
	Start time.Time `json:"start"`
	// End is zero while the period lasts.
	End time.Time `json:"end,omitzero"`
	// MemoryBytes is the memory that was allocated to the session.
	MemoryBytes int64 `json:"memoryBytes"`
}

// UsageRecord is the history of one session. Its intervals do not overlap.
type UsageRecord struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Deleted is zero while the session exists.
	Deleted      time.Time  `json:"deleted,omitzero"`
	StorageBytes int64      `json:"storageBytes"`
	Intervals    []Interval `json:"intervals"`
}

// Meters is what sessions have used.
type Meters struct {
	// ComputeSeconds and MemoryGiBSeconds count while a session is active, and StorageGiBMonths while it is stopped.
	ComputeSeconds   float64 `json:"computeSeconds"`
	MemoryGiBSeconds float64 `json:"memoryGiBSeconds"`
	StorageGiBMonths float64 `json:"storageGiBMonths"`
}

// Add adds other to m.
func (m *Meters) Add(other Meters) {
	m.ComputeSeconds += other.ComputeSeconds
	m.MemoryGiBSeconds += other.MemoryGiBSeconds
	m.StorageGiBMonths += other.StorageGiBMonths
}

// ComputeMeters returns the usage of the session until now.
func (r *UsageRecord) ComputeMeters(now time.Time) Meters {
	end := now
	if !r.Deleted.IsZero() {
		end = r.Deleted
	}
	var meters Meters
	stoppedTime := end.Sub(r.Created)
	for _, interval := range r.Intervals {
		if interval.End.IsZero() {
			interval.End = end
		}
		activeTime := max(interval.End.Sub(interval.Start), 0)
		stoppedTime -= activeTime
		meters.ComputeSeconds += activeTime.Seconds()
		meters.MemoryGiBSeconds += activeTime.Seconds() * float64(interval.MemoryBytes) / bytesPerGiB
	}
	meters.StorageGiBMonths = max(stoppedTime, 0).Seconds() / month.Seconds() * float64(r.StorageBytes) / bytesPerGiB
	return meters
}
