package upstream

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/netrule"
)

func FuzzPACResult(f *testing.F) {
	f.Add("PROXY a.test:3128; socks5 [::1]:1080;HTTPS b.test; DIRECT")
	f.Fuzz(func(t *testing.T, text string) {
		for _, hop := range parsePACResult(text) {
			if hop.Scheme == netrule.SchemeDirect {
				if !strings.Contains(strings.ToUpper(text), "DIRECT") {
					t.Error("a direct route that the script did not give")
				}
			} else if again, _, err := netrule.ParseHop(hop.String()); err != nil || again != hop {
				t.Errorf("%s reads back as %s, %v", hop, again, err)
			}
		}
	})
}
