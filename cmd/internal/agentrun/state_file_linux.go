package agentrun

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
)

const maxStateFileBytes = 64 << 20

// stateFile is a JSON file of the agent's that is mounted by itself. If a process outside replaces it by a rename, the
// sandbox keeps the unlinked inode, and the agent's later writes do not reach the path.
type stateFile struct {
	// mounted is the inode that the sandbox has.
	mounted *os.File
	initial []byte
	filter  autoexec.KeyFilter
}

// openStateFiles omits the files that cannot be read. The caller must call mergeAndClose on each.
func openStateFiles(host *hostenv.Host, profile *agent.Profile) []*stateFile {
	var files []*stateFile
	for text := range profile.StateFiles {
		path := pathutil.Resolve(profile.ExpandPath(host, text)).Path
		isInStateDir := slices.ContainsFunc(
			profile.ExpandPaths(host, append([]string{profile.Home}, profile.State...)),
			func(directory string) bool { return pathutil.Within(path, pathutil.Resolve(directory).Path) },
		)
		// The agent can rename a file in its own directories, and could put a symlink there.
		if isInStateDir || slices.Contains(profile.Protected, text) {
			continue
		}
		initial, err := pathutil.ReadRegularFile(path, maxStateFileBytes)
		if err != nil {
			continue
		}
		if mounted, err := os.Open(path); err == nil {
			files = append(files, &stateFile{mounted: mounted, initial: initial, filter: profile.Filtered[text]})
		}
	}
	return files
}

// mergeAndClose applies the agent's changes to the file that has replaced the mounted one, if there is one.
func (s *stateFile) mergeAndClose() error {
	defer s.mounted.Close()
	path := s.mounted.Name()
	mountedInfo, mountedErr := s.mounted.Stat()
	currentInfo, currentErr := os.Lstat(path)
	if mountedErr != nil || currentErr != nil || os.SameFile(mountedInfo, currentInfo) {
		return nil
	}
	inside, insideErr := io.ReadAll(io.LimitReader(s.mounted, maxStateFileBytes))
	outside, outsideErr := pathutil.ReadRegularFile(path, maxStateFileBytes)
	if bytes.Equal(inside, s.initial) {
		return nil
	}
	initialObject, initialParseErr := decodeObject(s.initial)
	insideObject, insideParseErr := decodeObject(inside)
	outsideObject, outsideParseErr := decodeObject(outside)
	if err := errors.Join(insideErr, outsideErr, initialParseErr, insideParseErr, outsideParseErr); err != nil {
		return fmt.Errorf("merge the agent's changes into %s, which was replaced outside: %w", path, err)
	}
	merged, err := json.MarshalIndent(mergeObjects(initialObject, insideObject, outsideObject), "", "  ")
	if err != nil {
		return err
	}
	if !s.filter.Accepts(path, outside, merged) {
		return fmt.Errorf("discarded the agent's changes to %s: it was replaced outside, and they include a protected key",
			path)
	}
	return pathutil.WriteFileAtomically(path, merged, 0o600, pathutil.KeepMode)
}

// jsonObject has the agent's schema.
type jsonObject = map[string]any

func decodeObject(data []byte) (object jsonObject, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // a float64 would round large integers
	err := decoder.Decode(&object)
	return object, err
}

// mergeObjects is a three-way merge. For a key that both sides have changed, it keeps the value in outside.
func mergeObjects(initial, inside, outside jsonObject) jsonObject {
	merged := jsonObject{}
	maps.Copy(merged, outside)
	for key, value := range initial {
		if _, isKept := inside[key]; !isKept && reflect.DeepEqual(value, outside[key]) {
			delete(merged, key)
		}
	}
	for key, value := range inside {
		insideChild, isInsideObject := value.(jsonObject)
		outsideChild, isOutsideObject := outside[key].(jsonObject)
		if isInsideObject && isOutsideObject {
			initialChild, _ := initial[key].(jsonObject)
			merged[key] = mergeObjects(initialChild, insideChild, outsideChild)
		} else if reflect.DeepEqual(initial[key], outside[key]) {
			merged[key] = value
		}
	}
	return merged
}
