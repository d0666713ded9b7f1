package main

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPagesReassembleTheText(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 1))
	lengths := []int{0, 10, maxOutput / 3, maxOutput, 2 * maxOutput}
	characters := []string{"x", "é", "語"}
	for round := range 20 {
		text := ""
		for range 1 + random.IntN(5) {
			length := lengths[random.IntN(len(lengths))]
			text += strings.Repeat(characters[random.IntN(len(characters))], length) + "\n"
		}
		text = text[:len(text)-random.IntN(2)]
		lineLimit := 1 + random.IntN(3)
		var joined strings.Builder
		for next := (position{line: 1, column: 1}); next != (position{}); {
			page, following, err := readPage(t.Context(), strings.NewReader(text), next, lineLimit)
			if err != nil || len(page) > maxOutput || following == next {
				t.Fatalf("round %d at %v: got %d bytes, %v, %v; expected progress", round, next, len(page), following, err)
			}
			joined.WriteString(page)
			next = following
		}
		if joined.String() != text {
			t.Fatalf("round %d: got %d bytes, expected the text's %d", round, joined.Len(), len(text))
		}
	}
}
