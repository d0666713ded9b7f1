package filesync

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/gitrepo"
)

// planFiles returns the changes to make to destination and the conflicts, both sorted by path.
func (o *operation) planFiles(source, destination *snapshot, isSelected func(string) bool, force bool) (
	changes []fileChange, conflicts []string,
) {
	base := o.baseline.Files
	addPath := func(name string) {
		change := fileChange{Path: name, Before: destination.Files[name], After: source.Files[name]}
		// A path that is named with force is restored also if only the destination has changed it.
		isCandidate := change.After != base[name] || (force && len(o.selectedPaths) > 0 && change.After.exists())
		switch {
		case change.After == change.Before || !isCandidate || source.Unlisted[name] || !isSelected(name):
		case change.Before == base[name] || force:
			changes = append(changes, change)
		default:
			conflicts = append(conflicts, name)
		}
	}
	for name, current := range source.Files {
		if current != destination.Files[name] {
			addPath(name)
		}
	}
	for name := range destination.Files {
		if !source.Files[name].exists() {
			addPath(name)
		}
	}
	slices.SortFunc(changes, func(a, b fileChange) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(conflicts)
	return changes, conflicts
}

// planRepositories returns an update for each repository of source that has changed, a parent before its submodules.
// A push carries only the current branch.
func (o *operation) planRepositories(source, destination *snapshot, isPush bool) []repositoryUpdate {
	var updates []repositoryUpdate
	if len(o.selectedPaths) > 0 {
		return nil
	}
	for _, directory := range slices.SortedFunc(maps.Keys(source.Repositories), compareDepth) {
		state := source.Repositories[directory]
		current, exists := destination.Repositories[directory]
		stored, hasBaseline := o.baseline.Repositories[directory]
		state.Branches = maps.Clone(state.Branches)
		// `sluice undo` removes what a pull has added.
		isUndone := func(commit string) bool {
			return !isPush && exists && commit != "" && !slices.Contains(current.listKnownCommits(), commit) &&
				!o.git.enterDirectory(directory).hasObject(commit)
		}
		hasOtherBranch := false
		maps.DeleteFunc(state.Branches, func(name, commit string) bool {
			if name == state.Checkout.Branch {
				return false
			}
			isNeeded := !isPush && commit != current.Branches[name] &&
				(commit != stored.PulledBranches[name] || isUndone(commit))
			hasOtherBranch = hasOtherBranch || isNeeded
			return !isNeeded
		})
		isCurrent := (hasBaseline && state.Checkout.isEqual(stored.Checkout) && !isUndone(state.Checkout.Head)) ||
			(exists && state.Checkout.isEqual(current.Checkout))
		isIgnoredLocally := !isPush && !exists && hasRepository(filepath.Join(o.git.directory, directory))
		if (isCurrent && !hasOtherBranch) || isIgnoredLocally || !o.isVisible(directory) {
			continue
		}
		update := repositoryUpdate{
			Path:                  directory,
			Source:                state,
			Baseline:              stored.Checkout,
			IsNew:                 !exists,
			AcceptsMissingObjects: !exists || current.IsPartial,
			DestinationTips:       current.listKnownCommits(),
		}
		updates = append(updates, update)
	}
	return updates
}

func compareDepth(a, b string) int { return strings.Compare(path.Join("/", a), path.Join("/", b)) }

// checkSnapshot rejects a session's snapshot that has a value which is unsafe as a path or as an argument of Git.
func checkSnapshot(remote *snapshot) error {
	for name, current := range remote.Files {
		if err := checkPath(name); err != nil {
			return err
		}
		if current.Kind > kindUnknown || (current.Kind == kindUnknown && !remote.Unlisted[name]) {
			return fmt.Errorf("%q has the invalid type %d", name, current.Kind)
		}
	}
	for directory, state := range remote.Repositories {
		if err := checkPath(directory); err != nil && directory != "." {
			return err
		}
		if err := checkRepository(state); err != nil {
			return err
		}
	}
	return nil
}

func checkRepository(state repository) error {
	if format := gitrepo.ObjectFormat(state.ObjectFormat); format != gitrepo.SHA1 && format != gitrepo.SHA256 {
		return fmt.Errorf("unknown object format %q", format)
	}
	objectIDs := state.listKnownCommits()
	for name, entry := range state.Checkout.Staged {
		if err := checkPath(name); err != nil {
			return err
		}
		if !slices.Contains([]string{absentMode, gitlinkMode, "100644", "100755", "120000"}, entry.Mode) {
			return fmt.Errorf("%q has the invalid mode %q", name, entry.Mode)
		}
		objectIDs = append(objectIDs, entry.ObjectID)
	}
	for _, objectID := range objectIDs {
		if !objectIDPattern().MatchString(objectID) {
			return fmt.Errorf("%q is not the id of a Git object", objectID)
		}
	}
	return nil
}
