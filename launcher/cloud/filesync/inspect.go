package filesync

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/pathutil"
)

const (
	branchPrefix = "refs/heads/"
	// namedRefPrefix is the namespace of the commits that a transfer could not put on their branch.
	namedRefPrefix = "refs/sluice/"
	gitlinkMode    = "160000"
	absentMode     = "000000"
)

// indexEntry is a path's mode and object, as Git prints them.
type indexEntry struct {
	Mode, ObjectID string
}

// checkout is the state of a work tree, apart from its files.
type checkout struct {
	// Branch is "" for a detached HEAD, and Head is "" on an unborn branch.
	Branch, Head string
	// Staged has the entries of the index that differ from Head.
	Staged map[string]indexEntry
}

func (c checkout) isEqual(other checkout) bool {
	return c.Branch == other.Branch && c.Head == other.Head && maps.Equal(c.Staged, other.Staged)
}

type repository struct {
	Checkout     checkout
	ObjectFormat string
	// Branches maps short names to commits, and NamedRefs full names.
	Branches, NamedRefs map[string]string
	// RecentCommits are ancestors of HEAD. A peer that lacks HEAD probably has one, and need not send its history.
	RecentCommits []string
	// IsBusy is set during a merge, a rebase or a similar operation.
	IsBusy bool
	// IsPartial is set if Git accepts that objects are missing.
	IsPartial bool
	HasStash  bool
}

// listTips returns the commits of HEAD and the branches.
func (r repository) listTips() []string {
	tips := slices.Collect(maps.Values(r.Branches))
	if r.Checkout.Head != "" {
		tips = append(tips, r.Checkout.Head)
	}
	return tips
}

// listKnownCommits returns commits whose whole history the repository has.
func (r repository) listKnownCommits() []string {
	return slices.AppendSeq(append(r.listTips(), r.RecentCommits...), maps.Values(r.NamedRefs))
}

// listing is what Git knows of a project.
type listing struct {
	// Paths are the files that are tracked or not ignored. Some may not exist.
	Paths        []string
	Repositories map[string]repository
}

// inspectProject lists the project at git.directory, with its submodules and other nested repositories.
func inspectProject(git gitRunner) (listing, error) {
	result := listing{Repositories: map[string]repository{}}
	if hasRepository(git.directory) {
		return result, result.addRepository(git, ".")
	}
	entries, err := listPlainDirectory(git)
	if err == nil {
		err = result.addEntries(git, ".", entries)
	}
	return result, err
}

func hasRepository(directory string) bool {
	gitDir := gitrepo.FindGitDir(directory)
	return gitDir != "" && pathutil.Exists(filepath.Join(directory, ".git")) &&
		pathutil.Exists(filepath.Join(gitDir, "HEAD"))
}

// listedEntry is a line of `git ls-files`.
type listedEntry struct {
	indexEntry
	name      string
	isSkipped bool
}

func listEntries(git gitRunner, args ...string) ([]listedEntry, error) {
	output, err := git.runCommand(append(args, "-z", "-t")...)
	var entries []listedEntry
	for _, record := range splitRecords(output, 0) {
		tag, rest, _ := strings.Cut(record, " ")
		entry := listedEntry{name: rest, isSkipped: tag == "S"}
		if tag != "?" {
			entry.Mode, rest, _ = strings.Cut(rest, " ")
			entry.ObjectID, rest, _ = strings.Cut(rest, " ")
			_, entry.name, _ = strings.Cut(rest, "\t")
		}
		entries = append(entries, entry)
	}
	return entries, err
}

// listPlainDirectory applies .gitignore files through an empty repository.
func listPlainDirectory(git gitRunner) ([]listedEntry, error) {
	if git.executable == "" {
		return listWithoutGit(git.directory)
	}
	gitDir, err := os.MkdirTemp("", "sluice-sync-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(gitDir)
	err = errors.Join(
		os.Mkdir(filepath.Join(gitDir, "objects"), 0o700),
		os.Mkdir(filepath.Join(gitDir, "refs"), 0o700),
		os.Symlink(branchPrefix+"main", filepath.Join(gitDir, "HEAD")), // needs no block on a full volume
	)
	if err != nil {
		return nil, err
	}
	return listEntries(git, "--git-dir="+gitDir, "--work-tree=.", "ls-files", "--others", "--exclude-standard")
}

func listWithoutGit(directory string) ([]listedEntry, error) {
	files, err := openTree(directory)
	if err != nil {
		return nil, err
	}
	defer files.close()
	names, err := files.listFiles(".")
	var entries []listedEntry
	for _, name := range names {
		if path.Base(name) == ".gitignore" {
			return nil, fmt.Errorf("cannot apply %s: %w", name, errNoGit)
		}
		entries = append(entries, listedEntry{name: name})
	}
	return entries, err
}

func (l *listing) addEntries(projectGit gitRunner, directory string, entries []listedEntry) error {
	for _, entry := range entries {
		name := path.Join(directory, entry.name)
		l.Paths = append(l.Paths, name)
		if entry.Mode != gitlinkMode && !strings.HasSuffix(entry.name, "/") {
			continue
		}
		absolutePath := filepath.Join(projectGit.directory, name)
		resolvedPath, _ := filepath.EvalSymlinks(absolutePath)
		if resolvedPath == absolutePath && checkPath(name) == nil && hasRepository(absolutePath) {
			if err := l.addRepository(projectGit, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *listing) addRepository(projectGit gitRunner, directory string) error {
	git := projectGit.enterDirectory(directory)
	var entries []listedEntry
	var group errgroup.Group
	group.Go(func() (err error) {
		entries, err = listEntries(git, "ls-files", "--stage", "--others", "--exclude-standard")
		return err
	})
	state, err := inspectRepository(git)
	if err := errors.Join(err, group.Wait()); err != nil {
		return err
	}
	l.Repositories[directory] = state
	return l.addEntries(projectGit, directory, entries)
}

func inspectRepository(git gitRunner) (repository, error) {
	format, formatErr := git.runCommand("rev-parse", "--show-object-format")
	if formatErr != nil {
		return repository{}, formatErr
	}
	branch, branchErr := git.runQuery("symbolic-ref", "--quiet", "HEAD")
	head, headErr := git.runQuery("rev-parse", "--quiet", "--verify", "HEAD")
	refs, refsErr := listRefs(git, branchPrefix, namedRefPrefix, "refs/stash")
	promisors, configErr := git.runQuery("config", "--get-regexp", `^(extensions\.partialclone|remote\..*\.promisor)$`)
	recentCommits, historyErr := listAncestors(git, "--first-parent", "--max-count=100")
	if err := errors.Join(branchErr, headErr, refsErr, configErr, historyErr); err != nil {
		return repository{}, err
	}
	state := repository{
		Checkout: checkout{
			Branch: strings.TrimPrefix(branch, branchPrefix),
			Head:   head,
			Staged: map[string]indexEntry{},
		},
		ObjectFormat:  format,
		Branches:      map[string]string{},
		NamedRefs:     map[string]string{},
		RecentCommits: recentCommits,
		IsPartial:     promisors != "",
		HasStash:      refs["refs/stash"] != "",
	}
	for name, commit := range refs {
		if shortName, isBranch := strings.CutPrefix(name, branchPrefix); isBranch {
			state.Branches[shortName] = commit
		} else if strings.HasPrefix(name, namedRefPrefix) {
			state.NamedRefs[name] = commit
		}
	}
	gitDir := gitrepo.FindGitDir(git.directory)
	for _, name := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"} {
		state.IsBusy = state.IsBusy || pathutil.Exists(filepath.Join(gitDir, name))
	}
	differences, err := diffIndex(git, head)
	for _, difference := range differences {
		if difference.isUnmerged {
			state.IsBusy = true
		} else {
			state.Checkout.Staged[difference.name] = difference.after
		}
	}
	return state, err
}

// listRefs omits symbolic references.
func listRefs(git gitRunner, args ...string) (map[string]string, error) {
	output, err := git.runCommand(
		append([]string{"for-each-ref", "--format=%(refname) %(objectname) %(symref)"}, args...)...)
	refs := map[string]string{}
	for line := range strings.Lines(output) {
		if fields := splitRecords(strings.TrimSuffix(line, "\n"), ' '); len(fields) == 2 {
			refs[fields[0]] = fields[1]
		}
	}
	return refs, err
}

// rawDifference is a record of Git's raw diff format.
type rawDifference struct {
	name          string
	before, after indexEntry
	isUnmerged    bool
}

func parseRawDiff(output string) ([]rawDifference, error) {
	var differences []rawDifference
	for pair := range slices.Chunk(splitRecords(output, 0), 2) {
		fields := strings.Fields(strings.TrimLeft(pair[0], ":\n"))
		if len(pair) != 2 || len(fields) != 5 {
			return nil, fmt.Errorf("unexpected record %q in Git's diff", pair[0])
		}
		differences = append(differences, rawDifference{
			name:       pair[1],
			before:     indexEntry{Mode: fields[0], ObjectID: fields[2]},
			after:      indexEntry{Mode: fields[1], ObjectID: fields[3]},
			isUnmerged: fields[4] == "U",
		})
	}
	return differences, nil
}

// diffIndex compares commit, or the empty tree if that is "", with the index.
func diffIndex(git gitRunner, commit string) (_ []rawDifference, err error) {
	if commit == "" {
		commit, err = git.runCommand("hash-object", "-t", "tree", "--stdin")
		if err != nil {
			return nil, err
		}
	}
	output, err := git.runCommand("diff-index", "--cached", "-z", "--no-renames", "--ita-invisible-in-index",
		"--ignore-submodules=none", commit, "--")
	if err != nil {
		return nil, err
	}
	return parseRawDiff(output)
}
