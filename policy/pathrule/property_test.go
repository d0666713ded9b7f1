package pathrule

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/settings"
)

// oracle restates the package comment with linear scans over slices. It shares no code with RuleSet.
type oracle struct {
	grants       []Rule
	restrictions []Rule
}

func isUnder(path, directory string) bool { return strings.HasPrefix(path+"/", directory+"/") }

// rankGrant orders grants: a longer path, then a user-defined source, then a lower level.
func rankGrant(rule Rule) int {
	rank := 100*len(rule.Path) - int(rule.Level)
	if rule.Source.Origin == settings.FromFlag {
		rank += 10
	}
	return rank
}

func (o *oracle) computeLevel(path string) Level {
	level := Denied
	bestRank := 0
	for _, grant := range o.grants {
		if isUnder(path, grant.Path) && rankGrant(grant) > bestRank {
			bestRank = rankGrant(grant)
			level = grant.Level
		}
	}
	for _, restriction := range o.restrictions {
		if isUnder(path, restriction.Path) {
			level = min(level, restriction.Level)
		}
	}
	return level
}

func (o *oracle) build(random *rand.Rand) *Builder {
	builder := NewBuilder()
	for _, index := range random.Perm(len(o.grants)) {
		builder.AddGrant(&o.grants[index])
	}
	for _, index := range random.Perm(len(o.restrictions)) {
		builder.AddRestriction(&o.restrictions[index], nil)
	}
	return builder
}

func pickRandom[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// generatePath uses "a" and "ab" so that a string prefix differs from a path prefix.
func generatePath(random *rand.Rand, maxDepth int) string {
	path := "/missing-root"
	for range random.IntN(maxDepth + 1) {
		path += pickRandom(random, "/a", "/ab", "/b")
	}
	return path
}

func generateOracle(random *rand.Rand) *oracle {
	generated := &oracle{}
	generateRule := func(levels ...Level) Rule {
		source := pickRandom(random, flagSource, toolSource)
		return Rule{Path: generatePath(random, 3), Level: pickRandom(random, levels...), Source: source}
	}
	for range random.IntN(10) {
		generated.grants = append(generated.grants, generateRule(ReadOnly, ReadWrite))
	}
	for range random.IntN(3) {
		generated.restrictions = append(generated.restrictions, generateRule(Denied, ReadOnly))
	}
	return generated
}

func TestRuleSetMatchesOracleInAnyInsertionOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 1))
	var countByLevel [3]int
	for range 1000 {
		model := generateOracle(random)
		rules := model.build(random).Build()
		for range 20 {
			path := generatePath(random, 4)
			expected := model.computeLevel(path)
			countByLevel[expected]++
			if actual := rules.Level(path); actual != expected {
				t.Fatalf("Level(%s) = %s, expected %s; rules: %+v", path, actual, expected, model)
			}
			requiredLevel := Level(1 + random.IntN(2))
			if decision := rules.Decide(path, requiredLevel); decision.Allowed != (expected >= requiredLevel) {
				t.Fatalf("Decide(%s, %s) = %+v, expected level %s; rules: %+v", path, requiredLevel, decision, expected, model)
			}
		}
	}
	if slices.Min(countByLevel[:]) < 2000 {
		t.Errorf("samples by level: %v, expected at least 2000 of each", countByLevel)
	}
}

func TestFoldCaseAppliesRestrictionsToEverySpelling(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 2))
	for range 500 {
		model := generateOracle(random)
		model.grants = []Rule{{Path: "/missing-root", Level: ReadWrite, Source: flagSource}}
		builder := model.build(random)
		builder.FoldCase()
		path := generatePath(random, 4)
		respelled := strings.ReplaceAll(path, "/a", "/A")
		expected := model.computeLevel(path)
		if actual := builder.Level(respelled); actual != expected {
			t.Fatalf("Level(%s) = %s, expected %s; rules: %+v", respelled, actual, expected, model)
		}
	}
}
