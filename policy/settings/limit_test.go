package settings

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestParseLimit(t *testing.T) {
	const invalid = -1
	for key, cases := range map[Key]map[string]int64{
		MemoryLimit: {
			"512M": 512 << 20, "2g": 2 << 30, "1.5GiB": 3 << 29, " 2 GB\u00a0": 2 << 30, "1048576": 1 << 20, "None": 0,
			"": invalid, "0": invalid, "512": invalid, "-1G": invalid, "1e30G": invalid, "NaN G": invalid, "2X": invalid,
		},
		ProcessLimit: {
			"1": 1, " 200 ": 200, "none": 0,
			"": invalid, "0": invalid, "-1": invalid, "1.5": invalid, "2K": invalid, "99999999999": invalid,
		},
	} {
		for text, expected := range cases {
			actual, err := Entry{Key: key, Text: text}.ParseLimit()
			if err != nil {
				actual = invalid
			}
			if actual != expected {
				t.Errorf("%s %q = %d, %v; expected %d", key, text, actual, err, expected)
			}
		}
	}
}

func TestLowerLimitSelectsMinimumInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		counts := []int{1 + random.IntN(200), 1 + random.IntN(200), 1 + random.IntN(200)}
		var values Settings
		for _, count := range counts {
			values.LowerLimit(Entry{Key: ProcessLimit, Text: strconv.Itoa(count)}, Entry{Key: ProcessLimit, Text: NoLimit})
		}
		if actual := values.Value(ProcessLimit).Text; actual != strconv.Itoa(slices.Min(counts)) {
			t.Fatalf("the limit for %v is %s", counts, actual)
		}
	}
}
