package boundedmap

import "testing"

func TestFullMapIsEmptied(t *testing.T) {
	var m Map[string, int]
	m.Put("a", 1, 2)
	m.Put("b", 2, 2)
	if m.Get("a") != 1 {
		t.Errorf("a = %d within the capacity, expected 1", m.Get("a"))
	}
	m.Put("c", 3, 2)
	if m.Get("a") != 0 || m.Get("c") != 3 {
		t.Errorf("entries = %v, expected only c", m.entries)
	}
	m.Clear()
	if m.Get("c") != 0 {
		t.Errorf("entries = %v after Clear, expected none", m.entries)
	}
}
