//go:build unix

package quarantine

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitrepo"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
)

// maxStampedRefFiles bounds the loose refs that each launch examines. Git itself also changes their directories.
const maxStampedRefFiles = 128

// maxReflogEntries bounds the entries of one reflog whose commits count as history.
const maxReflogEntries = 200

// tipsHeader starts a tips file. Then come NUL-terminated pairs of a path and its stamp, an empty path,
// and the ids of the commits that the refs had, one per line.
const tipsHeader = "sluice-tips 1\x00"

// history is the set of commits that a repository had at launch.
type history struct {
	WorkTree, GitDir, CommonDir string
	// TipsFile is the run's own link to the tips file. It does not exist for a repository created during the run.
	TipsFile string
	// IsCopy is set if TipsFile is that of another work tree, from which this one was added or renamed.
	IsCopy bool

	blobs map[string][]blob // by protected path
}

// blob is one version of a file in a commit.
type blob struct{ path, mode, id string }

// loadHistory records the refs of workTree. Git runs only if they changed since the last run.
func (m *Monitor) loadHistory(workTree string) *history {
	h := m.newHistory(workTree)
	if h == nil {
		return nil
	}
	cachePath := m.findTipsCache(h)
	if os.Link(cachePath, h.TipsFile) == nil && h.areRefsUnchanged() {
		return h
	}
	content := m.readTips(h)
	_ = os.Remove(h.TipsFile) // it may not exist
	m.reportError(os.WriteFile(h.TipsFile, content, 0o600))
	m.saveTipsCache(h, content)
	return h
}

func (m *Monitor) newHistory(workTree string) *history {
	gitDirPath := gitrepo.FindGitDir(workTree)
	if gitDirPath == "" {
		return nil
	}
	return &history{
		WorkTree:  workTree,
		GitDir:    gitDirPath,
		CommonDir: gitrepo.FindCommonDir(gitDirPath),
		TipsFile:  filepath.Join(m.journal.path, "tips-"+hashText(workTree)),
	}
}

func (m *Monitor) findTipsCache(h *history) string {
	return filepath.Join(m.host.ProjectState(m.state.Scope.Project), filepath.Base(h.TipsFile))
}

// saveTipsCache ignores errors, after which the next launch only runs Git again.
func (m *Monitor) saveTipsCache(h *history, content []byte) {
	if h.IsCopy {
		return
	}
	temporary := h.TipsFile + ".new"
	if os.WriteFile(temporary, content, 0o600) == nil {
		_ = os.Rename(temporary, m.findTipsCache(h))
	}
}

// readTips returns the content of a tips file for the current refs.
func (m *Monitor) readTips(h *history) []byte {
	content := bytes.NewBufferString(tipsHeader)
	addStamp := func(path string) { content.WriteString(path + "\x00" + formatStamp(lstat(path)) + "\x00") }
	for _, directory := range slices.Compact([]string{h.GitDir, h.CommonDir}) {
		for _, name := range []string{"HEAD", "packed-refs", "reftable"} {
			addStamp(filepath.Join(directory, name))
		}
	}
	for _, path := range h.listReflogs() {
		addStamp(path)
	}
	fileCount := 0
	_ = filepath.WalkDir(filepath.Join(h.CommonDir, "refs"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			fileCount++
		}
		if err != nil || entry.IsDir() || fileCount <= maxStampedRefFiles {
			addStamp(path)
		}
		return nil
	})
	content.WriteByte(0)
	// If Git cannot read the repository there is no history, so every change is quarantined.
	tips, _ := m.runGit(h, h.readReflogCommits(), "rev-list", "--no-walk=unsorted", "--ignore-missing", "--all", "--stdin")
	return append(content.Bytes(), tips...)
}

func (h *history) listReflogs() []string {
	return []string{filepath.Join(h.GitDir, "logs", "HEAD"), filepath.Join(h.CommonDir, "logs", "refs", "stash")}
}

// readReflogCommits returns the ids of the recent positions of HEAD and of the stash entries, one per line.
func (h *history) readReflogCommits() []byte {
	var ids []byte
	for _, path := range h.listReflogs() {
		content, _ := pathutil.ReadRegularFile(path, maxFileBytes) // without it, fewer changes are accepted
		lines := slices.Collect(bytes.Lines(content))
		for _, line := range lines[max(len(lines)-maxReflogEntries, 0):] {
			fields := strings.Fields(string(line)) // the old id, the new id, and who changed it
			if len(fields) > 2 && strings.Trim(fields[1], "0123456789abcdef") == "" {
				ids = fmt.Appendln(ids, fields[1])
			}
		}
	}
	return ids
}

// isRepositoryGone reports whether workTree was deleted or moved, or now holds another repository than h.
func (m *Monitor) isRepositoryGone(workTree string, h *history) bool {
	if gitrepo.FindGitDir(workTree) == "" {
		return true
	}
	if h == nil {
		return false
	}
	tips := h.formatTips("")
	remaining, _ := m.runGit(h, tips, "rev-list", "--no-walk=unsorted", "--ignore-missing", "--stdin")
	return len(tips) > 0 && len(remaining) == 0
}

// scanTipsFile calls visit for each stamp, and returns the commit ids if readRest is set.
// It reports false if visit does, or if the file is missing or incomplete.
func (h *history) scanTipsFile(visit func(path, stamp string) bool, readRest bool) ([]byte, bool) {
	file, err := os.Open(h.TipsFile)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	readField := func() string {
		field, readErr := reader.ReadString(0)
		err = errors.Join(err, readErr)
		return strings.TrimSuffix(field, "\x00")
	}
	if readField()+"\x00" != tipsHeader {
		return nil, false
	}
	for path := readField(); path != ""; path = readField() {
		if !visit(path, readField()) {
			return nil, false
		}
	}
	var tips []byte
	if readRest && err == nil {
		tips, err = io.ReadAll(reader)
	}
	return tips, err == nil
}

func (h *history) areRefsUnchanged() bool {
	_, unchanged := h.scanTipsFile(func(path, stamp string) bool { return formatStamp(lstat(path)) == stamp }, false)
	return unchanged
}

// formatTips returns the launch's commits as input for --stdin, each with prefix.
func (h *history) formatTips(prefix string) []byte {
	tips, _ := h.scanTipsFile(func(string, string) bool { return true }, true)
	var input []byte
	for line := range bytes.Lines(tips) {
		input = append(append(input, prefix...), line...)
	}
	return input
}

// runGit runs Git on the refs and objects of a repository. The configuration comes from a directory of the
// run's own, because a command that is still running could have changed the repository's.
func (m *Monitor) runGit(h *history, input []byte, args ...string) ([]byte, error) {
	config := readConfig(h.CommonDir)
	text := "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\n[extensions]\n"
	if config.Get("extensions.objectformat") == string(gitrepo.SHA256) {
		text += "objectformat = sha256\n"
	}
	if config.Get("extensions.refstorage") == "reftable" {
		text += "refstorage = reftable\n"
	}
	commonDir, err := os.MkdirTemp(m.journal.path, "git")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(commonDir)
	err = errors.Join(
		os.Mkdir(filepath.Join(commonDir, "refs"), 0o700),
		os.WriteFile(filepath.Join(commonDir, gitrepo.ConfigFile), []byte(text), 0o600),
	)
	if err != nil {
		return nil, err
	}
	environ := []string{
		"GIT_DIR=" + h.GitDir,
		"GIT_COMMON_DIR=" + commonDir,
		"GIT_OBJECT_DIRECTORY=" + filepath.Join(h.CommonDir, "objects"),
		"GIT_SHALLOW_FILE=" + filepath.Join(h.CommonDir, "shallow"),
		"GIT_NO_REPLACE_OBJECTS=1",
	}
	return gitRunner{files: m.files}.run(environ, input, args...)
}

// listBlobs returns the versions of the files that match pathspecs in the commits that input and options select.
func (m *Monitor) listBlobs(h *history, input []byte, pathspecs []string, options ...string) ([]blob, error) {
	args := []string{
		"log", "--format=", "--raw", "-z", "--no-abbrev", "--no-renames", "-m", "--root", "--full-history",
		"--ignore-missing", "--stdin",
	}
	args = slices.Concat(args, options, []string{"--"}, pathspecs)
	output, err := m.runGit(h, input, args...)
	// Each record is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS" and then the path.
	var blobs []blob
	fields := strings.Split(string(output), "\x00")
	for index := 0; index+1 < len(fields); index++ {
		words := strings.Fields(fields[index])
		if len(words) == 5 {
			index++
			blobs = append(blobs, blob{path: filepath.Join(h.WorkTree, fields[index]), mode: words[1], id: words[3]})
		}
	}
	return blobs, err
}

func (h *history) formatPathspec(path string) string { return ":(literal)" + path[len(h.WorkTree)+1:] }

// wasInHistory reports whether a change checks out what the repository had at launch.
func (m *Monitor) wasInHistory(h *history, c change) bool {
	if c.after.Type == Absent {
		return m.hasBlob(h, c.target, c.path, c.before) && m.isAbsentFromCheckedOutCommit(h, c.path)
	}
	isUnreviewed := func(id string) bool { return newUnreviewedMark(m.host, c.path, id).IsSet() }
	return m.hasBlob(h, c.target, c.path, c.after) && !slices.ContainsFunc(computeBlobIDs(c.after), isUnreviewed)
}

// loadBlobs returns the versions of the files under path that the repository had at launch.
func (m *Monitor) loadBlobs(h *history, path string) []blob {
	blobs, isLoaded := h.blobs[path]
	if isLoaded {
		return blobs
	}
	if tips := h.formatTips(""); len(tips) > 0 { // with no input, Git would start at HEAD
		blobs, _ = m.listBlobs(h, tips, []string{h.formatPathspec(path)}) // after an error, fewer changes are accepted
	}
	if h.blobs == nil {
		h.blobs = map[string][]blob{}
	}
	h.blobs[path] = blobs
	return blobs
}

// hasBlob reports whether a commit had entry at path.
func (m *Monitor) hasBlob(h *history, t *target, path string, entry Entry) bool {
	queryPath := t.Path
	if !pathutil.Within(path, t.Path) { // an ancestor that is a symlink
		queryPath = path
	}
	return containsEntry(m.loadBlobs(h, queryPath), path, entry)
}

// listBaseCommits returns the commits that HEAD is or continues, among those that input and options exclude.
func (m *Monitor) listBaseCommits(h *history, input []byte, options ...string) ([]string, error) {
	args := append([]string{"rev-list", "--boundary", "--ignore-missing", "--stdin", "HEAD"}, options...)
	output, err := m.runGit(h, input, args...)
	if err != nil {
		return nil, err
	}
	if len(output) == 0 {
		return []string{"HEAD"}, nil
	}
	var commits []string
	for line := range strings.FieldsSeq(string(output)) {
		if commit, isBoundary := strings.CutPrefix(line, "-"); isBoundary {
			commits = append(commits, commit)
		}
	}
	return commits, nil
}

// isAbsentFromCheckedOutCommit reports whether HEAD is, or continues, a commit from before the run that lacks path.
func (m *Monitor) isAbsentFromCheckedOutCommit(h *history, path string) bool {
	commits, err := m.listBaseCommits(h, h.formatTips("^"))
	if err != nil {
		return false
	}
	var queries []byte
	for _, commit := range commits {
		queries = fmt.Appendf(queries, "%s:%s\n", commit, path[len(h.WorkTree)+1:])
	}
	output, err := m.runGit(h, queries, "cat-file", "--batch-check")
	return err == nil && !strings.Contains(path, "\n") && bytes.Contains(output, []byte(" missing\n"))
}

// computeBlobIDs returns the ids that entry can have in a repository: in both object formats, and without the
// carriage returns that a checkout may have added.
func computeBlobIDs(entry Entry) []string {
	if entry.Type != RegularFile && entry.Type != Symlink {
		return nil
	}
	var ids []string
	for _, content := range [][]byte{entry.Content, normalizeLineEnds(entry.Content)} {
		for _, format := range []gitrepo.ObjectFormat{gitrepo.SHA1, gitrepo.SHA256} {
			ids = append(ids, fmt.Sprintf("%x", format.ComputeBlobID(content)))
		}
	}
	return ids
}

// newUnreviewedMark is set for a version of a protected file that entered the repository during a run.
// Without it, one command could commit a file and the next one check it out.
func newUnreviewedMark(host *hostenv.Host, path, blobID string) hostenv.Marker {
	for directory := range pathutil.Ancestors(filepath.Dir(path)) { // all work trees of a repository share the mark
		if gitDirPath := gitrepo.FindGitDir(directory); gitDirPath != "" {
			path = filepath.Join(gitrepo.FindCommonDir(gitDirPath), path[len(directory):])
			break
		}
	}
	return host.Marker("unreviewed", path+"\x00"+blobID, 0)
}

func clearUnreviewedMarks(host *hostenv.Host, path string, entry Entry) {
	for _, id := range computeBlobIDs(entry) {
		newUnreviewedMark(host, path, id).Clear()
	}
}

// markUnreviewedCommits marks the versions of protected files that only commits made or fetched during the run have.
func (m *Monitor) markUnreviewedCommits(h *history) error {
	if h.areRefsUnchanged() {
		return nil
	}
	refreshed := make(chan []byte, 1)
	go func() { refreshed <- m.readTips(h) }()
	defer func() { m.saveTipsCache(h, <-refreshed) }()
	var targets []*target
	var pathspecs []string
	for _, t := range m.state.ProjectFiles {
		if pathutil.Within(t.Path, h.WorkTree) && t.Path != h.WorkTree {
			targets = append(targets, t)
			pathspecs = append(pathspecs, h.formatPathspec(t.Path))
		}
	}
	for _, component := range autoexec.ListFirstComponents() {
		pathspecs = append(pathspecs, ":(glob,icase)**/"+component, ":(glob,icase)**/"+component+"/**")
	}
	input := append(h.readReflogCommits(), h.formatTips("^")...)
	blobs, _ := m.listBlobs(h, input, pathspecs, "--all") // the repository may be gone
	var err error
	for _, b := range blobs {
		t := &target{Path: b.path}
		if index := slices.IndexFunc(targets, func(t *target) bool { return pathutil.Within(b.path, t.Path) }); index >= 0 {
			t = targets[index]
		} else if len(autoexec.MatchRules(h.WorkTree, b.path)) == 0 {
			continue
		}
		accepted := slices.Concat(computeBlobIDs(readPath(b.path)), computeBlobIDs(t.Initial[b.path]))
		if b.mode != "000000" && !slices.Contains(accepted, b.id) && !slices.Contains(m.loadBlobs(h, t.Path), b) {
			err = errors.Join(err, newUnreviewedMark(m.host, b.path, b.id).Set())
		}
	}
	return err
}
