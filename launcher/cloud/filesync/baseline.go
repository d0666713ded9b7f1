package filesync

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// commonAncestorOptions order and bound the search for a commit that a clone and a session have in common.
var commonAncestorOptions = []string{"--topo-order", "--max-count=20000"}

// baseline is the last state that one project directory and one session both had. The client stores it.
type baseline struct {
	// RootInode distinguishes the project's directory from a later one at the same path.
	RootInode    uint64
	Files        manifest
	Repositories map[string]repositoryBaseline
	// Unignored has the paths that were ignored until a pull changed a .gitignore file or the index. They stay on this
	// machine, or else a session could request any ignored file.
	Unignored map[string]bool
}

type repositoryBaseline struct {
	Checkout checkout
	// PulledBranches has the session's branches as of the last pull.
	PulledBranches map[string]string
}

// comparison relates a work tree to a commit.
type comparison struct {
	Commit string
	// ChangedPaths are relative to the work tree.
	ChangedPaths []string
}

// listAncestors returns HEAD and its ancestors, newest first, or nothing on an unborn branch.
func listAncestors(git gitRunner, options ...string) ([]string, error) {
	output, err := git.runCommand(
		slices.Concat([]string{"rev-list", "--ignore-missing"}, options, []string{"HEAD", "--"})...)
	return strings.Fields(output), err
}

func compareWorkTree(git gitRunner, commit string) (comparison, error) {
	output, err := git.runCommand("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules", commit, "--")
	return comparison{Commit: commit, ChangedPaths: splitRecords(output, 0)}, err
}

// compareRepositories compares each work tree with the first of the peer's ancestors that is also its own.
func compareRepositories(projectGit gitRunner, peerAncestors map[string][]string) (map[string]comparison, error) {
	comparisons := map[string]comparison{}
	for directory, candidates := range peerAncestors {
		git := projectGit.enterDirectory(directory)
		ancestors, err := listAncestors(git, commonAncestorOptions...)
		if err != nil {
			return nil, err
		}
		isAncestor := buildSet(ancestors)
		if index := slices.IndexFunc(candidates, func(commit string) bool { return isAncestor[commit] }); index >= 0 {
			comparisons[directory], err = compareWorkTree(git, candidates[index])
		}
		if err != nil {
			return nil, err
		}
	}
	return comparisons, nil
}

func buildSet(members []string) map[string]bool {
	set := make(map[string]bool, len(members))
	for _, member := range members {
		set[member] = true
	}
	return set
}

// deriveBaseline gives a directory that has never exchanged files with the session a baseline, from their last common
// commit and from the versions that the session has shared with other directories.
func (o *operation) deriveBaseline() error {
	ancestors := map[string][]string{}
	for directory := range o.local.Repositories {
		if _, isInSession := o.remote.Repositories[directory]; isInSession {
			commits, err := listAncestors(o.git.enterDirectory(directory), commonAncestorOptions...)
			if err != nil {
				return err
			}
			ancestors[directory] = commits
		}
	}
	history, err := exchangeMessages[historyReply](o.connection, request{Kind: requestHistory, Ancestors: ancestors})
	if err != nil {
		return err
	}
	for name, current := range o.local.Files {
		if slices.Contains(history.Versions[name], current) {
			o.baseline.Files[name] = current
		}
	}
	if !o.isRelated(history) {
		return &textutil.HintError{
			Err:  fmt.Errorf("%s is not a copy of the session's project", o.git.directory),
			Hint: "run the command in a clone of that project, or pull into an empty directory",
		}
	}
	for directory, remote := range history.Comparisons {
		if !slices.Contains(ancestors[directory], remote.Commit) {
			return errors.New("the session has compared its files with an unknown commit")
		}
		if err := o.deriveFromCommit(directory, remote); err != nil {
			return err
		}
	}
	return nil
}

func (o *operation) isRelated(history historyReply) bool {
	localHead := o.local.Repositories["."].Checkout.Head
	if localHead != "" && o.remote.Repositories["."].Checkout.Head != "" {
		return history.Comparisons["."].Commit != ""
	}
	// One common file, such as a licence, does not make two projects the same.
	return (localHead == "" && len(o.local.Files) == 0) || 2*len(o.baseline.Files) > len(o.local.Files)
}

func (o *operation) deriveFromCommit(directory string, remote comparison) error {
	git := o.git.enterDirectory(directory)
	local, err := compareWorkTree(git, remote.Commit)
	if err != nil {
		return err
	}
	committed, err := git.runCommand("ls-tree", "-r", "-z", "--name-only", remote.Commit)
	if err != nil {
		return err
	}
	isChangedLocally := buildSet(local.ChangedPaths)
	isChangedRemotely := buildSet(remote.ChangedPaths)
	for _, relativePath := range splitRecords(committed, 0) {
		name := path.Join(directory, relativePath)
		switch {
		case !isChangedRemotely[relativePath]:
			o.baseline.Files.setVersion(name, o.remote.Files[name])
		case !isChangedLocally[relativePath]:
			o.baseline.Files.setVersion(name, o.local.Files[name])
		case !o.baseline.Files[name].exists():
			o.baseline.Files[name] = version{Kind: kindUnknown}
		}
	}
	branch := o.local.Repositories[directory].Checkout.Branch
	o.baseline.Repositories[directory] = repositoryBaseline{Checkout: checkout{Branch: branch, Head: remote.Commit}}
	return nil
}

// advanceBaseline records what both sides now have. It reports whether that differs from the stored baseline.
func (o *operation) advanceBaseline() (isChanged bool) {
	for name, current := range o.local.Files {
		if current != o.baseline.Files[name] && current == o.remote.Files[name] {
			o.baseline.Files[name] = current
			isChanged = true
		}
	}
	maps.DeleteFunc(o.baseline.Files, func(name string, _ version) bool {
		isDeleted := !o.local.Files[name].exists() && !o.remote.Files[name].exists()
		isChanged = isChanged || isDeleted
		return isDeleted
	})
	for directory, local := range o.local.Repositories {
		stored := o.baseline.Repositories[directory]
		remote, isInSession := o.remote.Repositories[directory]
		if isInSession && local.Checkout.isEqual(remote.Checkout) && !local.Checkout.isEqual(stored.Checkout) {
			stored.Checkout = local.Checkout
			o.baseline.Repositories[directory] = stored
			isChanged = true
		}
	}
	return isChanged
}
