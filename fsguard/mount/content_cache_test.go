package mount

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestExpandRevertsCompact(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var sender, receiver ContentCache
	omittedCount := 0
	for range 200 {
		var steps []Step
		for range 4 {
			character := string(rune('a' + random.IntN(2*contentSlotCount)))
			steps = append(steps, Step{Content: strings.Repeat(character, max(1, random.IntN(2)*minCachedBytes))})
		}
		sent := sender.Compact(steps)
		if sent[0].Content == "" {
			omittedCount++
		}
		receiver.Expand(sent)
		if !reflect.DeepEqual(sent, steps) {
			t.Fatal("the receiver got other contents")
		}
	}
	if omittedCount == 0 {
		t.Error("no content was omitted")
	}
}
