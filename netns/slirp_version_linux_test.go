package netns

import "testing"

func TestSlirpVersionSelectsOptions(t *testing.T) {
	for output, expected := range map[string]struct{ isUnsupported, lacksDisableDNS bool }{
		"slirp4netns version 0.2.3\n":                  {true, true},
		"slirp4netns version 0.4.3\n":                  {false, true},
		"slirp4netns version 1.0.1\nlibslirp: 4.6.1\n": {false, true},
		"slirp4netns version 1.1.0-beta.1\n":           {},
		"slirp4netns version 1.10.0\n":                 {},
		"slirp4netns version 2.0.0\n":                  {},
		"slirp4netns version unknown\n":                {},
		"":                                             {},
	} {
		version := parseSlirpVersion(output)
		if version.isBefore(minSlirpVersion) != expected.isUnsupported ||
			version.isBefore(disableDNSVersion) != expected.lacksDisableDNS {
			t.Errorf("output %q: version %v, expected %+v", output, version, expected)
		}
	}
}
