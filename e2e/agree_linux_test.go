package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// A trial is something that `why` can be asked about and a command can try.
type pathTrial struct {
	why   []string
	shell string
}

// TestWhyAgreesWithEnforcement checks, over generated policies, that `why` predicts
// what a command can do, and that its fix lifts the denial and opens nothing beside it.
func TestWhyAgreesWithEnforcement(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	if r := runCommand(
		t,
		u.Command(
			"sh",
			"-ec",
			"mkdir -p ../a/b/c p/q; for d in ../a ../a/b ../a/b/c p p/q; do touch $d/f; done; ln -s ../a/b/f link; ln -s a/b ../alias",
		),
	); r.status != 0 {
		t.Fatal(r.stderr)
	}
	var trials []pathTrial
	for _, path := range strings.Fields("../a/f ../a/b/f ../a/b/c/f ../alias/f p/f p/q/f link .git/hooks/pre-push.sample") {
		trials = append(
			trials,
			pathTrial{[]string{"read", path}, ": <" + path},
			pathTrial{[]string{"write", path}, ": >>" + path},
		)
	}
	for _, host := range strings.Fields("a.example.test b.example.test nas.lan.test 203.0.113.10 [fd77::10] localhost") {
		trials = append(trials, pathTrial{[]string{"connect", host + ":8088"}, "probe reach direct " + host + ":8088"})
	}
	enforced := func(o policy.Options) string {
		var script strings.Builder
		for _, trial := range trials {
			fmt.Fprintf(&script, "(%s) 2>/dev/null && printf y || printf n\n", trial.shell)
		}
		return runCommand(
			t,
			u.Command("sluice", slices.Concat([]string{"run"}, formatFlags(o), []string{"-c", script.String()})...),
		).stdout
	}
	r := rand.New(rand.NewPCG(4, 4))
	for range 20 {
		o := randomOptions(r)
		before := enforced(o)
		for i, trial := range trials {
			answer := runCommand(t, u.Command("sluice", slices.Concat([]string{"why", "--json"}, formatFlags(o), trial.why)...))
			var v settings.Verdict
			if err := json.Unmarshal(
				[]byte(answer.stdout),
				&v,
			); err != nil || len(before) != len(trials) ||
				v.Allowed != (before[i] == 'y') {
				t.Fatalf("%q: enforcement gives %q, but for %q why says %+v", formatFlags(o), before, trial.why, answer)
			}
			if v.Allowed || v.Fix.Flags() == nil || r.IntN(3) > 0 {
				continue
			}
			after := enforced(o.With(v.Fix))
			if after[i] != 'y' {
				t.Errorf("%q: %q is still denied with %q", formatFlags(o), trial.why, v.Fix.Flags())
			}
			for j, other := range trials {
				if opened := before[j] == 'n' &&
					after[j] == 'y'; opened && pickRandomPath(other) != pickRandomPath(trial) && !slices.Contains(v.Fix.Flags(), "--internet") &&
					v.Fix.Flags()[1] != "203.0.113.10" {
					t.Errorf("%q: %q for %q also opened %q", formatFlags(o), v.Fix.Flags(), trial.why, other.why)
				}
			}
		}
	}
}

// pickRandomPath is what a trial reaches, by whatever link.
func pickRandomPath(t pathTrial) string {
	return strings.NewReplacer("link", "../a/b/f", "alias", "a/b").Replace(t.why[1])
}

func randomOptions(r *rand.Rand) policy.Options {
	o := policy.Options{Internet: new(r.IntN(4) > 0), LAN: new(r.IntN(3) == 0)}
	fill := func(choices string, lists ...*[]string) {
		for _, list := range lists {
			if from := strings.Fields(choices); r.IntN(2) == 0 {
				*list = append(*list, from[r.IntN(len(from))])
			}
		}
	}
	fill(
		"../a ../a/b ../a/b/c ../a/b/f ../alias p p/q p/f link",
		&o.Deny,
		&o.ReadOnly,
		&o.ReadOnly,
		&o.ReadWrite,
		&o.ReadWrite,
	)
	fill(
		"a.example.test *.example.test nas.lan.test 203.0.113.0/24 fd77::/64 localhost:8088",
		&o.AllowHosts,
		&o.AllowLocal,
		&o.BlockHosts,
	)
	return o
}

func formatFlags(o policy.Options) (args []string) {
	for _, info := range settings.Keys {
		if list := o.Lists()[info.Key]; list != nil {
			for _, item := range *list {
				args = append(args, info.Flag, item)
			}
		} else if on := o.Booleans()[info.Key]; on != nil && *on != nil {
			args = append(args, fmt.Sprint(info.Flag, "=", **on))
		}
	}
	return args
}
