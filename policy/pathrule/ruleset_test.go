package pathrule

import (
	"reflect"
	"slices"
	"testing"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

var (
	flagSource       = settings.Source{Origin: settings.FromFlag, Name: "flag"}
	toolSource       = settings.Source{Origin: settings.FromTool, Name: "tool"}
	managedSource    = settings.Source{Origin: settings.FromManaged, Name: "managed"}
	protectionSource = settings.Source{Origin: settings.FromProtection, Name: "protection"}
)

func assertEqual[T any](t *testing.T, subject string, actual, expected T) {
	t.Helper()
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("%s = %+v, expected %+v", subject, actual, expected)
	}
}

func TestZeroRuleSetDenies(t *testing.T) {
	assertEqual(t, "Allowed", new(RuleSet).Decide("/", AccessRead.RequiredLevel()).Allowed, false)
}

func TestBackings(t *testing.T) {
	builder := NewBuilder()
	builder.AddGrant(&Rule{Path: "/host", Level: ReadWrite})
	builder.AddGrant(&Rule{Path: "/host/empty", Level: ReadOnly, Backing: BackingEmpty})
	builder.AddGrant(&Rule{Path: "/cache", Level: ReadWrite, Backing: BackingPrivate, Store: "/store"})
	rules := builder.Build()
	assertEqual(t, "level of the empty directory", rules.Level("/host/empty"), ReadOnly)
	assertEqual(t, "level under the empty directory", rules.Level("/host/empty/file"), Denied)
	assertEqual(t, "private host path", rules.HostPath("/cache/file"), "/store/file")
	assertEqual(t, "ordinary host path", rules.HostPath("/host/file"), "/host/file")
	assertEqual(t, "IsWritableOnHost(private)", rules.IsWritableOnHost("/cache/file"), false)
	assertEqual(t, "IsWritableOnHost(host)", rules.IsWritableOnHost("/host/file"), true)
}

func TestListings(t *testing.T) {
	builder := NewBuilder()
	visible := &Rule{Path: "/home/a/visible", Level: ReadOnly}
	hidden := &Rule{Path: "/home/b/hidden", Level: ReadOnly}
	denial := &Rule{Path: "/home/b", Level: Denied, Source: flagSource}
	link := pathutil.Link{Path: "/home/link", Target: "a"}
	builder.AddGrant(hidden)
	builder.AddGrant(visible)
	builder.AddRestriction(denial, []pathutil.Link{{Path: "/pinned"}})
	builder.AddLinks([]pathutil.Link{link})
	rules := builder.Build()
	assertEqual(t, "Rules", rules.Rules(), []*Rule{visible, denial, hidden})
	assertEqual(t, "RulePaths", slices.Sorted(rules.RulePaths()), []string{visible.Path, denial.Path, hidden.Path})
	assertEqual(t, "Links", rules.Links(), []pathutil.Link{link})
	assertEqual(t, "PinnedLinks", rules.PinnedLinks(), []string{"/pinned"})
	assertEqual(t, "ListImplicitEntries", rules.ListImplicitEntries("/home"), []string{"a", "link"})
	assertEqual(t, "IsGrantAncestor(parent)", rules.IsGrantAncestor("/home/a"), true)
	assertEqual(t, "IsGrantAncestor(grant)", rules.IsGrantAncestor(visible.Path), false)
	assertEqual(t, "IsEffective(visible)", rules.IsEffective(visible), true)
	assertEqual(t, "IsEffective(denial)", rules.IsEffective(denial), true)
	assertEqual(t, "IsEffective(hidden)", rules.IsEffective(hidden), false)
}

func TestAddDefaultGrantNeverLowersOrHidesAGrant(t *testing.T) {
	private := Rule{Level: ReadWrite, Backing: BackingPrivate}
	for _, test := range []struct {
		target          pathutil.ResolvedPath
		rule            Rule
		isAdded         bool
		expectedBacking Backing
	}{
		{pathutil.ResolvedPath{Path: "/other"}, private, true, BackingPrivate},
		{pathutil.ResolvedPath{Path: "/ro/cache", Exists: true}, private, true, BackingOverlay},
		{pathutil.ResolvedPath{Path: "/ro/missing"}, private, false, ""},
		{pathutil.ResolvedPath{Path: "/ro", Exists: true}, private, false, ""},
		{pathutil.ResolvedPath{Path: "/rw/file", Exists: true}, Rule{Level: ReadOnly}, false, ""},
		{pathutil.ResolvedPath{Path: "/denied/cache", Exists: true}, private, false, ""},
	} {
		builder := NewBuilder()
		builder.AddGrant(&Rule{Path: "/ro", Level: ReadOnly})
		builder.AddGrant(&Rule{Path: "/rw", Level: ReadWrite})
		builder.AddRestriction(&Rule{Path: "/denied"}, nil)
		assertEqual(t, "added "+test.target.Path, builder.AddDefaultGrant(test.target, test.rule), test.isAdded)
		if test.isAdded {
			assertEqual(t, "backing of "+test.target.Path, builder.GetGrant(test.target.Path).Backing, test.expectedBacking)
		}
	}
}

func TestOnlyAnExactUserGrantOverridesAProtection(t *testing.T) {
	builder := NewBuilder()
	builder.AddGrant(&Rule{Path: "/a", Level: ReadWrite, Source: flagSource})
	builder.AddGrant(&Rule{Path: "/b", Level: ReadWrite, Source: toolSource})
	for path, expected := range map[string]Level{"/a": ReadWrite, "/a/file": ReadOnly, "/b": ReadOnly} {
		builder.AddProtection(pathutil.ResolvedPath{Path: path}, Rule{Level: ReadOnly})
		assertEqual(t, "level of "+path, builder.Level(path), expected)
	}
}

func TestBuildFreezesBuilderButNotItsClone(t *testing.T) {
	builder := NewBuilder()
	rules := builder.Build()
	grant := &Rule{Path: "/a", Level: ReadOnly}
	clone := builder.Clone()
	clone.AddGrant(grant)
	assertEqual(t, "level in the clone", clone.Level("/a"), ReadOnly)
	defer func() {
		assertEqual(t, "panicked", recover() != nil, true)
		assertEqual(t, "level in the original", rules.Level("/a"), Denied)
	}()
	builder.AddGrant(grant)
}
