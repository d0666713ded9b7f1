package filesync

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/pathutil"
)

// withheldRemote is the promisor of the blobs that were withheld. No such remote exists, so fetching one fails.
const withheldRemote = "sluice-withheld"

// importRequest is the destination's part of a transfer of repositories.
type importRequest struct {
	Updates []repositoryUpdate
	// RefPrefix precedes the name of a branch that is not checked out.
	RefPrefix string
	// IsTrusted is set for a push, which may also follow an amended commit or a switch of branches.
	IsTrusted bool
	// KeepsCheckout is set if some files were not transferred. With HEAD moved, they would appear to revert commits.
	KeepsCheckout bool
}

type repositoryOutcome struct {
	// HasCheckout is set if the destination has adopted the source's HEAD.
	HasCheckout bool
	Notes       []string
}

type importer struct {
	importRequest
	repositoryUpdate
	repositoryOutcome
	git gitRunner
}

// importRepositories reads what exportRepositories wrote.
func importRepositories(
	projectGit gitRunner,
	input *decoder,
	request importRequest,
) (map[string]repositoryOutcome, error) {
	files, err := openTree(projectGit.directory)
	if err != nil {
		return nil, err
	}
	defer files.close()
	outcomes := map[string]repositoryOutcome{}
	for _, update := range request.Updates {
		if err := files.createDirectory(update.Path); err != nil {
			return outcomes, fmt.Errorf("create the repository %s: %w", update.Path, err)
		}
		i := importer{importRequest: request, repositoryUpdate: update, git: projectGit.enterDirectory(update.Path)}
		if err := i.importRepository(input, files); err != nil {
			return outcomes, err
		}
		outcomes[update.Path] = i.repositoryOutcome
	}
	return outcomes, nil
}

func (i *importer) addNote(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if i.Path != "." {
		note = i.Path + ": " + note
	}
	i.Notes = append(i.Notes, note)
}

func (i *importer) importRepository(input *decoder, files *tree) error {
	header, err := receiveMessage[exportHeader](input)
	if err != nil {
		return err
	}
	if i.IsNew {
		return i.createRepository(input, header, files)
	}
	if err := i.receiveObjects(input, header); err != nil {
		return err
	}
	current, err := inspectRepository(i.git)
	if err != nil {
		return err
	}
	if i.canAdoptCheckout(current) {
		if err := i.adoptCheckout(current.Checkout, current.Branches[i.Source.Checkout.Branch]); err != nil {
			return err
		}
	}
	return i.storeOtherBranches(current)
}

func (i *importer) receiveObjects(input *decoder, header exportHeader) error {
	if header.HasPack {
		args := []string{"index-pack", "--stdin"}
		if header.IsPartial && i.AcceptsMissingObjects {
			args = append(args, "--promisor")
		}
		if !i.IsTrusted && !i.IsNew && i.AcceptsMissingObjects {
			args = append(args, "--fsck-objects")
		} else if !i.IsTrusted && !i.IsNew {
			args = append(args, "--strict") // also requires each object that the pack refers to
		}
		pack := input.openBlob()
		if err := i.git.runWithStreams(pack, io.Discard, args...); err != nil {
			return err
		}
		if err := pack.discardRest(); err != nil {
			return err
		}
	}
	if len(header.LFSObjects) == 0 {
		return nil
	}
	commonDir, err := i.git.getCommonDir()
	for _, objectID := range header.LFSObjects {
		if err == nil {
			err = receiveLFSObject(input, commonDir, objectID)
		}
	}
	return err
}

func (i *importer) createRepository(input *decoder, header exportHeader, files *tree) (err error) {
	gitDir := filepath.Join(i.git.directory, ".git")
	if entries, _ := os.ReadDir(gitDir); len(entries) > 0 {
		return fmt.Errorf("%s exists, but is ignored or is not a Git directory", gitDir)
	}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(gitDir) // the next transfer would take it for a repository with other content
		}
	}()
	if _, err := i.git.runCommand("init", "--quiet", "--object-format="+i.Source.ObjectFormat); err != nil {
		return err
	}
	if err := i.configureRepository(gitDir, header); err != nil {
		return err
	}
	if err := i.receiveObjects(input, header); err != nil {
		return err
	}
	var commands []string
	for name, objectID := range header.Refs {
		if strings.HasPrefix(name, "refs/remotes/") || strings.HasPrefix(name, "refs/tags/") {
			commands = append(commands, "create "+name, objectID)
		}
	}
	for name, commit := range i.Source.Branches {
		commands = append(commands, "create "+branchPrefix+name, commit)
	}
	if _, err := i.git.runWithInput(joinRecords(commands, "\x00"), "update-ref", "-z", "--stdin"); err != nil {
		return err
	}
	if err := i.createCheckout(header, files); err != nil {
		return err
	}
	i.HasCheckout = true
	return nil
}

func (i *importer) configureRepository(gitDir string, header exportHeader) error {
	var config []configEntry
	for _, entry := range header.Config {
		if entry, isPortable := sanitizeConfig(entry); isPortable {
			config = append(config, entry)
		}
	}
	if header.IsPartial {
		config = append(config, configEntry{Key: "extensions.partialClone", Value: withheldRemote})
	}
	if header.IsPartial && !i.IsTrusted {
		i.addNote("the history lacks some content; Git accepts that after sluice review, then sluice review --apply")
	}
	for _, entry := range config {
		if _, err := i.git.runCommand("config", "--add", "--", entry.Key, entry.Value); err != nil {
			return err
		}
	}
	if header.UsesLFS {
		if err := i.enableLFS(); err != nil {
			i.addNote("Git shows the LFS files as modified, because git-lfs could not be set up: %v", err)
		}
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(gitDir, "info"), 0o777),
		os.WriteFile(filepath.Join(gitDir, "info", "exclude"), []byte(header.Excludes), 0o666),
	)
	if len(header.Shallow) > 0 && err == nil {
		err = os.WriteFile(filepath.Join(gitDir, "shallow"), []byte(joinRecords(header.Shallow, "\n")), 0o666)
	}
	return err
}

// enableLFS leaves a user's machine as it is, where git-lfs is set up for all repositories or for none.
func (i *importer) enableLFS() error {
	if !i.IsTrusted {
		return nil
	}
	_, err := i.git.runCommand("-c", "core.hooksPath=.git/hooks", "lfs", "install", "--local")
	return err
}

func (i *importer) createCheckout(header exportHeader, files *tree) error {
	source := i.Source.Checkout
	if err := i.setHead(source); err != nil {
		return err
	}
	if _, err := i.git.runCommand("read-tree", cmp.Or(source.Head, "--empty")); err != nil {
		return err
	}
	if err := i.updateIndex(source.Staged); err != nil {
		return err
	}
	entries, err := listEntries(i.git, "ls-files", "--stage")
	if err != nil {
		return err
	}
	slices.Sort(header.SkippedPaths)
	var skippedPaths []string
	for _, entry := range entries {
		_, isSkipped := slices.BinarySearch(header.SkippedPaths, entry.name)
		if isSkipped && !pathutil.Exists(filepath.Join(i.git.directory, entry.name)) {
			skippedPaths = append(skippedPaths, entry.name)
		} else if entry.Mode == gitlinkMode && checkPath(entry.name) == nil {
			_ = files.createDirectory(path.Join(i.Path, entry.name)) // an uninitialized submodule, unless it is a file
		}
	}
	_, err = i.git.runWithInput(joinRecords(skippedPaths, "\x00"), "update-index", "--skip-worktree", "-z", "--stdin")
	i.refreshIndex()
	return err
}

// refreshIndex stores the status of the files, which Git would otherwise compute for each comparison.
func (i *importer) refreshIndex() { _, _ = i.git.runCommand("update-index", "-q", "--refresh") }

func (i *importer) setHead(target checkout) (err error) {
	if target.Branch == "" {
		_, err = i.git.runCommand("update-ref", "-m", "sluice cloud", "--no-deref", "HEAD", target.Head)
	} else {
		_, err = i.git.runCommand("symbolic-ref", "HEAD", branchPrefix+target.Branch)
	}
	return err
}

func (i *importer) updateIndex(entries map[string]indexEntry) error {
	var deletions, others []string
	for name, entry := range entries {
		record := entry.Mode + " " + entry.ObjectID + "\t" + name
		if entry.Mode == absentMode {
			deletions = append(deletions, record)
		} else {
			others = append(others, record)
		}
	}
	_, err := i.git.runWithInput(joinRecords(append(deletions, others...), "\x00"), "update-index", "-z", "--index-info")
	return err
}

// canAdoptCheckout reports whether HEAD can become the source's without the loss of a commit.
func (i *importer) canAdoptCheckout(destination repository) bool {
	source := i.Source.Checkout
	current := destination.Checkout
	if i.KeepsCheckout || destination.IsBusy || (source.Head == "" && current.Head != "") {
		return false
	}
	hasMoved := current.Head != i.Baseline.Head || current.Branch != i.Baseline.Branch
	isFastForward := current.Head == "" || i.git.isAncestor(current.Head, source.Head)
	if current.Branch == source.Branch {
		return isFastForward || (i.IsTrusted && !hasMoved)
	}
	// The source has switched branches.
	existingTip := destination.Branches[source.Branch]
	if i.IsTrusted {
		return !hasMoved && (existingTip == "" || i.git.isAncestor(existingTip, source.Head))
	}
	// A name that already resolves, such as origin/main or a tag's, would become ambiguous.
	resolved, err := i.git.runQuery("rev-parse", "--quiet", "--verify", "--end-of-options", source.Branch)
	return !hasMoved && isFastForward && source.Branch != "" && resolved == "" && err == nil
}

// adoptCheckout changes the index before HEAD, so that repeating it after an interruption gives the same result.
func (i *importer) adoptCheckout(current checkout, branchTip string) error {
	source := i.Source.Checkout
	differences, err := diffIndex(i.git, source.Head)
	if err != nil {
		return err
	}
	entries := map[string]indexEntry{}
	for _, difference := range differences {
		entries[difference.name] = difference.before
	}
	maps.Copy(entries, source.Staged)
	maps.DeleteFunc(entries, func(name string, entry indexEntry) bool {
		isStagedHere := current.Staged[name] != i.Baseline.Staged[name]
		return isStagedHere && (current.Staged[name] != indexEntry{} || entry == i.Baseline.Staged[name])
	})
	if err := i.updateIndex(entries); err != nil {
		return err
	}
	if source.Branch != "" && source.Head != branchTip {
		_, err := i.git.runCommand("update-ref", "-m", "sluice cloud", branchPrefix+source.Branch, source.Head, branchTip)
		if err != nil {
			return err
		}
	}
	if err := i.setHead(source); err != nil {
		return err
	}
	i.refreshIndex()
	i.HasCheckout = true
	if source.Branch != current.Branch {
		i.addNote("switched to %s at %.12s", cmp.Or(source.Branch, "a detached HEAD"), source.Head)
	} else if source.Head != current.Head {
		i.addNote("moved %s to %.12s", cmp.Or(source.Branch, "HEAD"), source.Head)
	}
	return nil
}

// storeOtherBranches gives a named reference to each tip that the destination's branch of that name lacks.
func (i *importer) storeOtherBranches(destination repository) error {
	source := i.Source.Checkout
	tips := map[string]string{}
	maps.Copy(tips, i.Source.Branches)
	if source.Branch == "" {
		tips["HEAD"] = source.Head
		destination.Branches["HEAD"] = destination.Checkout.Head
	}
	if i.HasCheckout {
		delete(tips, cmp.Or(source.Branch, "HEAD"))
	}
	for _, name := range slices.Sorted(maps.Keys(tips)) {
		if tip := destination.Branches[name]; tip != "" && i.git.isAncestor(tips[name], tip) {
			continue
		}
		ref := i.RefPrefix + name
		if _, err := i.git.runCommand("update-ref", "--create-reflog", "-m", "sluice cloud", ref, tips[name]); err != nil {
			return err
		}
		i.addNote("the commits of %s are at %s", name, strings.TrimPrefix(ref, "refs/"))
	}
	return nil
}
