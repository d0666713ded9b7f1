package gitconfig

import (
	"path/filepath"
	"slices"
	"strings"
)

// inertKeys never make Git run a program or read a file, whatever their value.
var inertKeys = []string{
	"user.name", "user.email", "user.useconfigonly", "author.name", "author.email", "committer.name",
	"committer.email", "branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.gh-merge-base",
	"branch.*.vscode-merge-base", "branch.autosetupmerge", "branch.autosetuprebase", "branch.sort",
	"remote.*.fetch", "remote.*.push", "remote.*.tagopt", "remote.*.prune", "remote.*.prunetags",
	"remote.*.gh-resolved", "remote.*.promisor", "remote.*.partialclonefilter", "remote.*.skipdefaultupdate",
	"remote.*.followremotehead", "submodule.active", "submodule.*.active", "submodule.*.branch",
	"submodule.*.ignore", "submodule.*.shallow", "pull.rebase", "pull.ff", "push.default", "push.autosetupremote",
	"push.followtags", "fetch.prune", "fetch.prunetags", "merge.ff", "merge.conflictstyle", "rebase.autostash",
	"rebase.autosquash", "rebase.updaterefs", "rerere.enabled", "rerere.autoupdate", "diff.algorithm",
	"diff.renames", "commit.gpgsign", "commit.verbose", "tag.gpgsign", "tag.sort", "init.defaultbranch", "gc.auto",
	"maintenance.auto", "core.autocrlf", "core.eol", "core.safecrlf", "core.filemode", "core.ignorecase",
	"core.quotepath", "core.whitespace", "core.abbrev", "core.untrackedcache", "core.logallrefupdates",
	"core.precomposeunicode", "color.ui", "status.showuntrackedfiles", "lfs.repositoryformatversion",
	"lfs.*.access", "lfs.*.locksverify", "submodule.recurse", "submodule.propagatebranches", "submodule.fetchjobs",
	"submodule.*.fetchrecursesubmodules", "submodule.alternatelocation", "submodule.alternateerrorstrategy",
	"fetch.recursesubmodules", "push.recursesubmodules", "diff.submodule", "status.submodulesummary",
	"worktree.userelativepaths", "worktree.guessremote", "sparse.expectfilesoutsideofpatterns",
}

// locationKeys hold a repository's URL or a remote's name.
var locationKeys = []string{
	"remote.*.url",
	"remote.*.pushurl",
	"submodule.*.url",
	"branch.*.remote",
	"branch.*.pushremote",
	"remote.pushdefault",
}

// structuralKeys are the further keys that `git init`, `git clone` and `git sparse-checkout` write.
var structuralKeys = []string{
	"core.repositoryformatversion", "core.bare", "core.symlinks", "core.sparsecheckout", "core.sparsecheckoutcone",
	"index.sparse", "extensions.objectformat", "extensions.refstorage", "extensions.worktreeconfig",
	"extensions.partialclone", "extensions.relativeworktrees", "remote.*.mirror",
}

// HasSafeKey reports whether the entry may be added or removed without making Git run a program, provided that
// a location in its value (see [Entry.IsLocation]) is checked separately.
func (e Entry) HasSafeKey() bool {
	pattern := e.Pattern()
	switch pattern {
	case "submodule.*.update":
		return slices.Contains([]string{"checkout", "rebase", "merge", "none"}, e.Value)
	case "blame.ignorerevsfile":
		path, _ := ParsePath(e.Value)
		return filepath.IsLocal(path) && !strings.ContainsAny(path, "~%:")
	case "extensions.refstorage": // other values name a directory
		return e.Value == "files" || e.Value == "reftable"
	case "extensions.partialclone": // the name of a remote, which Git also accepts as a path
		return e.Value == "origin"
	}
	return e.Section == "advice" || slices.Contains(inertKeys, pattern) ||
		slices.Contains(structuralKeys, pattern) || e.IsLocation()
}

// IsLocation reports whether the value of the entry is a repository's URL or a remote's name.
func (e Entry) IsLocation() bool { return slices.Contains(locationKeys, e.Pattern()) }
