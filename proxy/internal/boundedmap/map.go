// Package boundedmap provides the size-limited map behind the proxy's caches.
package boundedmap

// Map discards all of its entries when it is full. The zero value is empty. It is not safe for concurrent use.
type Map[K comparable, V any] struct{ entries map[K]V }

// Get returns the value for key, or the zero value.
func (m *Map[K, V]) Get(key K) V { return m.entries[key] }

// Put stores value. It first empties a map that holds capacity entries.
func (m *Map[K, V]) Put(key K, value V, capacity int) {
	if m.entries == nil || len(m.entries) >= capacity {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
}

// Clear removes all entries.
func (m *Map[K, V]) Clear() { m.entries = nil }
