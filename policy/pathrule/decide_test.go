package pathrule

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// createTree creates granted/, outside/file, and the symlinks granted/link and hidden-link to outside/file.
func createTree(t *testing.T) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.Mkdir(root+"/granted", 0o755), os.Mkdir(root+"/outside", 0o755),
		os.WriteFile(root+"/outside/file", nil, 0o644),
		os.Symlink("../outside/file", root+"/granted/link"), os.Symlink("outside/file", root+"/hidden-link"))
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestDecideResolvesSymlinks(t *testing.T) {
	root := createTree(t)
	builder := NewBuilder()
	builder.AddGrant(&Rule{Path: root + "/granted", Level: ReadWrite})
	decision := builder.Decide(root+"/granted/link", ReadOnly)
	assertEqual(t, "allowed with an ungranted target", decision.Allowed, false)
	assertEqual(t, "path", decision.Path, root+"/outside/file")

	builder.AddGrant(&Rule{Path: root + "/outside", Level: ReadOnly})
	assertEqual(t, "allowed with a granted target", builder.Decide(root+"/granted/link", ReadOnly).Allowed, true)
	decision = builder.Decide(root+"/hidden-link", ReadOnly)
	assertEqual(t, "allowed through an ungranted symlink", decision.Allowed, false)
	assertEqual(t, "fix", decision.Fix, settings.Fix{{Key: settings.ReadOnlyPaths, Value: root + "/hidden-link"}})

	builder.AddLinks(pathutil.Resolve(root + "/hidden-link").Links)
	assertEqual(t, "allowed through an added symlink", builder.Decide(root+"/hidden-link", ReadOnly).Allowed, true)
}

func TestDecideExaminesPrivateAndOverlayStorage(t *testing.T) {
	root := createTree(t)
	builder := NewBuilder()
	builder.AddGrant(&Rule{Path: root + "/outside", Level: ReadWrite, Backing: BackingPrivate, Store: root + "/granted"})
	builder.AddGrant(&Rule{Path: root + "/granted", Level: ReadWrite, Backing: BackingOverlay})
	rules := builder.Build()
	assertEqual(t, "read of a hidden host file", rules.Decide(root+"/outside/file", ReadOnly).Allowed, false)
	assertEqual(t, "write of its private counterpart", rules.Decide(root+"/outside/file", ReadWrite).Allowed, true)

	link := root + "/granted/link"
	withoutLink := rules.WithOverlayResolver(func(string) string { return root + "/granted" })
	assertEqual(t, "path in the overlay", withoutLink.Decide(link, ReadOnly).Path, link)
	assertEqual(t, "path on the host", rules.Decide(link, ReadOnly).Path, root+"/outside/file")
}

func TestFixDependsOnTheSourceOfTheRule(t *testing.T) {
	directory := createTree(t) + "/outside"
	addition := settings.Change{Key: settings.ReadWritePaths, Value: directory}
	newExpectedRemoval := func(key settings.Key) settings.Change {
		return settings.NewRemoval(settings.Entry{Key: key, Text: "text", Source: flagSource})
	}
	for source, expected := range map[settings.Source]settings.Fix{
		flagSource:       {newExpectedRemoval(settings.DeniedPaths), addition},
		protectionSource: {addition},
		managedSource:    nil,
	} {
		builder := NewBuilder()
		builder.AddRestriction(&Rule{Path: directory, Source: source, Text: "text"}, nil)
		assertEqual(t, "fix for "+source.Name, builder.Decide(directory+"/new", ReadWrite).Fix, expected)
	}
	builder := NewBuilder()
	builder.AddInactiveRule(&Rule{Path: directory, Level: ReadOnly, Source: flagSource, Text: "text"})
	expected := settings.Fix{newExpectedRemoval(settings.ReadOnlyPaths), addition}
	assertEqual(t, "fix for an inactive rule", builder.Decide(directory, AccessWrite.RequiredLevel()).Fix, expected)
}
