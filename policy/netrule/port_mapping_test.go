package netrule

import (
	"math/rand/v2"
	"testing"
)

func TestParsePortMapping(t *testing.T) {
	for text, expected := range map[string]PortMapping{
		"3000": {3000, 3000}, "3001:3000": {3001, 3000}, " 1 : 65535 ": {1, 65535},
	} {
		if actual, err := ParsePortMapping(text); err != nil || actual != expected {
			t.Errorf("ParsePortMapping(%q) = %v, %v; expected %v", text, actual, err, expected)
		}
	}
	for _, text := range []string{"", "0", ":1", "1:", "1:0", "65536:1", "1:2:3", "0.0.0.0:80", "80/udp", "-1"} {
		if actual, err := ParsePortMapping(text); err == nil {
			t.Errorf("ParsePortMapping(%q) = %v, expected an error", text, actual)
		}
	}
}

func TestPortMappingRoundTrips(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		expected := PortMapping{uint16(1 + random.IntN(65535)), uint16(1 + random.IntN(65535))}
		if actual, err := ParsePortMapping(expected.String()); err != nil || actual != expected {
			t.Fatalf("ParsePortMapping(%q) = %v, %v", expected, actual, err)
		}
	}
}
