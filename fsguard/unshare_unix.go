//go:build unix

package fsguard

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/fsguard/hardlink"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// UnshareHardLinks gives the directories that files lets a command write private copies of the files that they
// share with package stores and other repositories. terminal shows progress, and may be nil.
func UnshareHardLinks(ctx context.Context, host *hostenv.Host, files *policy.Resolved, terminal io.Writer) error {
	writable := listWritableDirectories(host, files)
	options := hardlink.Options{
		Home:            host.Home,
		RecordDirectory: filepath.Join(files.StateDir, "hard-links"),
		LockPath:        filepath.Join(host.StateDir(), "hard-links.lock"),
		Terminal:        terminal,
		IsWritable: func(directory string) bool {
			containsGrant := slices.ContainsFunc(writable, func(path string) bool {
				return pathutil.Within(path, directory)
			})
			return containsGrant || files.Paths.Level(directory) == pathrule.ReadWrite
		},
	}
	for index, root := range writable {
		if slices.ContainsFunc(writable[:index], func(outer string) bool { return pathutil.Within(root, outer) }) {
			continue
		}
		options.Root = root
		err := hardlink.Unshare(ctx, options)
		if err != nil {
			return err
		}
	}
	return nil
}

// listWritableDirectories returns the host directories that can hold projects, each before those that it contains.
// A grant of the home directory or of a tool's cache makes the stores themselves writable, so copying gains nothing.
func listWritableDirectories(host *hostenv.Host, files *policy.Resolved) []string {
	var directories []string
	for _, rule := range files.Paths.Rules() {
		isBuiltIn := rule.Source.Origin == settings.FromSystem || rule.Source.Origin == settings.FromTool
		if rule.Level != pathrule.ReadWrite || rule.Backing != pathrule.BackingHost || !rule.IsDir() || isBuiltIn {
			continue
		}
		if !pathutil.Within(host.Home, rule.Path) && files.Paths.Level(rule.Path) == pathrule.ReadWrite {
			directories = append(directories, rule.Path)
		}
	}
	return directories
}
