//go:build unix

package quarantine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/fsguard/internal/nofollow"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/gitrepo"
)

const (
	// maxEditedKeys bounds an edit, which runs Git for each key.
	maxEditedKeys = 500

	configLockTimeout = time.Second
	// revertLockTimeout is shorter, because Git outside would meanwhile use the unsafe file.
	revertLockTimeout  = 50 * time.Millisecond
	configLockInterval = 5 * time.Millisecond
)

// keyChange is the difference between two configurations in one key.
type keyChange struct {
	key           string
	before, after gitconfig.Config
}

func (c keyChange) reverse() keyChange {
	return keyChange{key: c.key, before: c.after, after: c.before}
}

// diffConfigs returns the keys whose values differ, in order of appearance.
func diffConfigs(before, after gitconfig.Config) []keyChange {
	var changes []keyChange
	indexByKey := map[string]int{}
	findChange := func(entry gitconfig.Entry) *keyChange {
		index, found := indexByKey[entry.Key()]
		if !found {
			index = len(changes)
			indexByKey[entry.Key()] = index
			changes = append(changes, keyChange{key: entry.Key()})
		}
		return &changes[index]
	}
	for _, entry := range after {
		change := findChange(entry)
		change.after = append(change.after, entry)
	}
	for _, entry := range before {
		change := findChange(entry)
		change.before = append(change.before, entry)
	}
	return slices.DeleteFunc(changes, func(change keyChange) bool { return slices.Equal(change.before, change.after) })
}

// diffConfigTexts is diffConfigs for the content of two files. It also returns the second one parsed.
func diffConfigTexts(before, after []byte) ([]keyChange, gitconfig.Config, error) {
	beforeConfig, beforeErr := gitconfig.Parse(before)
	afterConfig, afterErr := gitconfig.Parse(after)
	return diffConfigs(beforeConfig, afterConfig), afterConfig, errors.Join(beforeErr, afterErr)
}

func describeUnsafeKeys(changes []keyChange) string {
	const maxNamedKeys = 3
	var keys []string
	for _, change := range changes[:min(len(changes), maxNamedKeys)] {
		entry := slices.Concat(change.after, change.before)[0]
		keys = append(keys, entry.Pattern()) // a subsection may hold a token
	}
	if len(changes) > maxNamedKeys {
		keys = append(keys, "...")
	}
	return strings.Join(keys, ", ") + " may make Git run a program, and was not saved"
}

// configEditor changes keys in the text of a configuration file. Git does the editing, so comments stay.
type configEditor struct {
	git        gitRunner
	scratchDir string
}

// merge makes the changes between before and after to current.
func (e configEditor) merge(before, after, current []byte) ([]byte, error) {
	changes, _, err := diffConfigTexts(before, after)
	if err != nil {
		return nil, err
	}
	return e.apply(current, changes)
}

// apply gives each changed key its new values in text.
func (e configEditor) apply(text []byte, changes []keyChange) ([]byte, error) {
	if len(changes) == 0 {
		return text, nil
	}
	if len(changes) > maxEditedKeys {
		return nil, fmt.Errorf("%d keys changed, which is more than the limit of %d", len(changes), maxEditedKeys)
	}
	config, err := gitconfig.Parse(text)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(e.scratchDir, ".config")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	for _, change := range changes {
		for _, args := range listConfigCommands(config, change) {
			if _, err := e.git.run(nil, nil, slices.Concat([]string{"config", "--file", file.Name()}, args)...); err != nil {
				return nil, err
			}
		}
	}
	return os.ReadFile(file.Name())
}

// listConfigCommands returns the arguments of the `git config` calls that make change to config.
func listConfigCommands(config gitconfig.Config, change keyChange) [][]string {
	isSet := slices.ContainsFunc(config, func(entry gitconfig.Entry) bool { return entry.Key() == change.key })
	if len(change.after) == 0 && isSet {
		return [][]string{{"--unset-all", "--", change.key}}
	}
	var commands [][]string
	operation := "--replace-all"
	for _, entry := range change.after {
		commands = append(commands, []string{operation, "--", change.key, entry.Value})
		operation = "--add"
	}
	return commands
}

var errChanged = errors.New("the file changed while it was being updated")

// writeLockedConfig replaces a configuration file as Git does: through path.lock, and by rename.
// It fails with errChanged unless the file's state is expected.
func writeLockedConfig(path string, expected, replacement Entry, timeout time.Duration) error {
	if replacement.Type != RegularFile {
		return writeEntry(path, replacement)
	}
	return withConfigLock(path, expected, replacement, timeout, func(lockPath string) error {
		return nofollow.Rename(lockPath, filepath.Base(path))
	})
}

// withConfigLock creates path.lock with the content of replacement, and calls commit, which must remove it.
func withConfigLock(
	path string, expected, replacement Entry, timeout time.Duration, commit func(lockPath string) error,
) error {
	lockPath := path + ".lock"
	err := createLockFile(lockPath, replacement, timeout)
	if err != nil {
		return err
	}
	err = errChanged
	if readPath(path).equal(expected) {
		err = commit(lockPath)
	}
	if err != nil {
		return errors.Join(err, nofollow.Remove(lockPath))
	}
	return nil
}

// createLockFile creates lockPath with the content of entry. It waits up to timeout for Git to release the lock.
func createLockFile(lockPath string, entry Entry, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	err := nofollow.CreateFile(lockPath, entry.Content, entry.Perm)
	for errors.Is(err, fs.ErrExist) && time.Now().Before(deadline) {
		time.Sleep(configLockInterval)
		err = nofollow.CreateFile(lockPath, entry.Content, entry.Perm)
	}
	return err
}

// isSafeChange reports whether a change to the configuration of directory cannot make Git run a program.
func (m *Monitor) isSafeChange(change keyChange, config gitconfig.Config, directory *gitDir) bool {
	if change.key == "core.worktree" {
		return len(change.after) == 0 || (len(change.after) == 1 && m.isSafeWorkTree(change.after[0].Value, directory))
	}
	for _, entry := range slices.Concat(change.before, change.after) {
		if !entry.HasSafeKey() {
			return false
		}
	}
	for _, entry := range change.after {
		isNewLocation := entry.IsLocation() && !slices.Contains(change.before, entry)
		if isNewLocation && !m.isSafeLocation(entry, config, directory) {
			return false
		}
	}
	return true
}

// isSafeWorkTree reports whether core.worktree names a directory of the project that is outside every Git
// directory. A checkout outside the sandbox writes there.
func (m *Monitor) isSafeWorkTree(value string, directory *gitDir) bool {
	workTree, isDirect := resolveDirectPath(directory.Path, value)
	return isDirect && m.state.Scope.IsWritable(workTree) && gitrepo.FindGitDir(workTree) == directory.Path &&
		workTree != directory.Path
}

func (m *Monitor) isSafeLocation(entry gitconfig.Entry, config gitconfig.Config, directory *gitDir) bool {
	workTree := filepath.Dir(directory.Path)
	if m.files.IsSafeGitLocation(entry, config, workTree) {
		return true
	}
	// A local clone has the path of its source as its remote. That is safe if the source is protected too.
	source, isDirect := resolveDirectPath(workTree, strings.TrimPrefix(entry.Value, "file://"))
	if !directory.IsNew || !isDirect || !strings.HasSuffix(entry.Name, "url") || strings.Contains(entry.Value, "::") {
		return false
	}
	if !m.state.Scope.IsWritable(source) || gitrepo.FindGitDir(source) == "" {
		return false
	}
	m.addRepository(source, changedDuringRun)
	return true
}
