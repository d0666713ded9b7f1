package filesync

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// repositoryUpdate asks for the state of one repository to be carried to the destination.
type repositoryUpdate struct {
	Path string
	// Source has only the branches to transfer.
	Source repository
	// Baseline is the last checkout that both sides had.
	Baseline checkout
	// IsNew is set if the destination has no repository at Path.
	IsNew bool
	// AcceptsMissingObjects is set if the destination is new or partial.
	AcceptsMissingObjects bool
	// DestinationTips are commits whose history need not be sent.
	DestinationTips []string
}

// exportHeader precedes a repository's pack, which one blob for each of LFSObjects follows.
type exportHeader struct {
	HasPack, IsPartial bool
	LFSObjects         []string
	// The remaining fields are set for a new repository.
	Refs     map[string]string
	Config   []configEntry
	Shallow  []string
	Excludes string
	UsesLFS  bool
	// SkippedPaths are tracked, and may be absent from the destination without having been deleted.
	SkippedPaths []string
}

type configEntry struct {
	Key, Value string
}

// portableKeys matches the configuration that a new repository gets. None of it is a program, or a credential other
// than in a URL.
const portableKeys = `^(remote\..+\.(url|pushurl|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge)|` +
	`submodule\..+\.(url|active)|user\.(name|email)|core\.(autocrlf|eol))$`

var portableKeyPattern = textutil.LazyRegexp(portableKeys)

// sanitizeConfig returns entry without credentials, or false if it cannot be transferred.
func sanitizeConfig(entry configEntry) (configEntry, bool) {
	if !portableKeyPattern().MatchString(entry.Key) || strings.Contains(entry.Key, "://") {
		return entry, false
	}
	if !strings.HasSuffix(entry.Key, "url") && !strings.HasSuffix(entry.Key, ".remote") {
		return entry, true
	}
	if !strings.Contains(entry.Value, "://") {
		// This is a path, a remote's name, USER@HOST:PATH or HELPER::ADDRESS.
		user, _, hasUser := strings.Cut(entry.Value, "@")
		return entry, !strings.Contains(entry.Value, "::") && (!hasUser || !strings.Contains(user, ":"))
	}
	location, err := url.Parse(entry.Value)
	// A password with an unescaped slash parses as a port and a path.
	if err != nil || location.Opaque != "" || (location.User == nil && location.Port() != "" &&
		strings.Contains(entry.Value, "@")) {
		return entry, false
	}
	clean := url.URL{Scheme: location.Scheme, Host: location.Host, Path: location.Path, RawPath: location.RawPath}
	if location.Scheme == "ssh" && location.User != nil {
		clean.User = url.User(location.User.Username())
	}
	entry.Value = clean.String()
	return entry, true
}

// exporter writes what the destination needs for a list of [repositoryUpdate].
type exporter struct {
	projectGit gitRunner
	output     *encoder
	// isVisible reports whether the content of a path may be sent. If it is nil, all may.
	isVisible func(name string) bool
	// withheldPaths receives the paths whose committed content was omitted.
	withheldPaths []string
}

func (e *exporter) exportRepositories(updates []repositoryUpdate) error {
	for _, update := range updates {
		if err := e.exportRepository(update); err != nil {
			return err
		}
	}
	return e.output.output.Flush()
}

func (e *exporter) isWithheld(update repositoryUpdate, name string) bool {
	return e.isVisible != nil && !e.isVisible(path.Join(update.Path, name))
}

func (e *exporter) exportRepository(update repositoryUpdate) error {
	git := e.projectGit.enterDirectory(update.Path)
	commonDir, err := git.getCommonDir()
	if err != nil {
		return err
	}
	header := exportHeader{IsPartial: update.Source.IsPartial}
	if update.IsNew {
		if err := e.describeNewRepository(git, commonDir, update, &header); err != nil {
			return err
		}
	}
	objects, err := e.listObjects(git, update, &header)
	if err != nil {
		return err
	}
	header.HasPack = len(objects) > 0
	header.LFSObjects, err = listLFSObjects(git, commonDir, objects)
	if err != nil {
		return err
	}
	if err := sendMessage(e.output, header); err != nil {
		return err
	}
	if header.HasPack {
		input := strings.NewReader(joinRecords(objects, "\n"))
		err := git.runWithStreams(input, e.output, "pack-objects", "--quiet", "--stdout", "--delta-base-offset")
		if err := errors.Join(err, e.output.endBlob(err)); err != nil {
			return err
		}
	}
	return sendLFSObjects(e.output, commonDir, header.LFSObjects)
}

func (e *exporter) describeNewRepository(
	git gitRunner,
	commonDir string,
	update repositoryUpdate,
	header *exportHeader,
) error {
	var refsErr error
	header.Refs, refsErr = listRefs(git, "refs/remotes/")
	if head := update.Source.Checkout.Head; head != "" && refsErr == nil {
		var tags map[string]string
		tags, refsErr = listRefs(git, "--merged="+head, "refs/tags/")
		maps.Copy(header.Refs, tags)
	}
	config, configErr := git.runQuery("config", "--local", "--includes", "-z", "--get-regexp", portableKeys)
	for _, record := range splitRecords(config, 0) {
		key, value, _ := strings.Cut(record, "\n")
		if entry, isPortable := sanitizeConfig(configEntry{Key: key, Value: value}); isPortable {
			header.Config = append(header.Config, entry)
		}
	}
	entries, entriesErr := listEntries(git, "ls-files", "--stage")
	for _, entry := range entries {
		if entry.isSkipped || e.isWithheld(update, entry.name) {
			header.SkippedPaths = append(header.SkippedPaths, entry.name)
		}
	}
	lfsFiles, lfsErr := git.runCommand("ls-files", "--", ":(attr:filter=lfs)")
	header.UsesLFS = lfsFiles != ""
	shallow, _ := os.ReadFile(filepath.Join(commonDir, "shallow")) // it is optional
	header.Shallow = strings.Fields(string(shallow))
	header.Excludes = readExcludes(git, commonDir)
	return errors.Join(refsErr, configErr, entriesErr, lfsErr)
}

// readExcludes returns the patterns that Git applies in addition to the .gitignore files.
func readExcludes(git gitRunner, commonDir string) string {
	defaultFile := "~/.config/git/ignore"
	for _, variable := range git.environ {
		if directory, isSet := strings.CutPrefix(variable, "XDG_CONFIG_HOME="); isSet && directory != "" {
			defaultFile = filepath.Join(directory, "git", "ignore")
		}
	}
	userFile, _ := git.runQuery("config", "--type=path", "--default="+defaultFile, "core.excludesFile")
	var patterns bytes.Buffer
	for _, file := range []string{userFile, filepath.Join(commonDir, "info", "exclude")} {
		if content, err := os.ReadFile(file); err == nil {
			patterns.Write(textutil.DecodeText(content))
			patterns.WriteByte('\n')
		}
	}
	return patterns.String()
}

// listObjects returns the input for `git pack-objects`: an object's id on each line, with its path if it has one.
func (e *exporter) listObjects(git gitRunner, update repositoryUpdate, header *exportHeader) ([]string, error) {
	revisions := slices.AppendSeq(update.Source.listTips(), maps.Values(header.Refs))
	var objects []string
	withheld := map[string]string{}
	if len(revisions) > 0 {
		presentTips, err := git.runWithInput(joinRecords(update.DestinationTips, "\n"), "rev-list", "--no-walk",
			"--ignore-missing", "--missing=allow-any", "--stdin")
		if err != nil {
			return nil, err
		}
		for _, tip := range strings.Fields(presentTips) {
			revisions = append(revisions, "^"+tip)
		}
		input := joinRecords(revisions, "\n")
		output, err := git.runWithInput(input, "rev-list", "--objects", "--missing=allow-promisor", "--stdin")
		if err != nil {
			return nil, err
		}
		objects = splitRecords(output, '\n')
		withheld, err = e.findWithheldBlobs(git, update, input)
		if err != nil {
			return nil, err
		}
	}
	for _, entry := range update.Source.Checkout.Staged {
		if entry.Mode != absentMode && entry.Mode != gitlinkMode {
			objects = append(objects, entry.ObjectID)
		}
	}
	var err error
	objects = slices.DeleteFunc(objects, func(line string) bool {
		objectID, _, _ := strings.Cut(line, " ")
		name, isWithheld := withheld[objectID]
		if isWithheld {
			header.IsPartial = true
			e.withheldPaths = append(e.withheldPaths, name)
		}
		if isWithheld && !update.AcceptsMissingObjects {
			err = &textutil.HintError{
				Err:  fmt.Errorf("a new commit contains %q, which is denied, masked or was ignored", name),
				Hint: "send it with --include, or start a new session, which gets the commit without that file",
			}
		}
		return isWithheld
	})
	return objects, err
}

// findWithheldBlobs maps each blob that one of revisions has at a withheld path to that path.
func (e *exporter) findWithheldBlobs(
	git gitRunner,
	update repositoryUpdate,
	revisions string,
) (map[string]string, error) {
	if e.isVisible == nil {
		return nil, nil
	}
	// rev-list --objects would name only one of the paths that a blob has had.
	commits, err := git.runWithInput(revisions, "rev-list", "--stdin")
	if err != nil {
		return nil, err
	}
	output, err := git.runWithInput(commits+"\n", "diff-tree", "--stdin", "-r", "-m", "--root", "-z", "--no-renames",
		"--no-commit-id")
	if err != nil {
		return nil, err
	}
	differences, err := parseRawDiff(output)
	withheld := map[string]string{}
	for _, difference := range differences {
		if difference.after.Mode != absentMode && e.isWithheld(update, difference.name) {
			withheld[difference.after.ObjectID] = path.Join(update.Path, difference.name)
		}
	}
	if err != nil || len(withheld) == 0 {
		return nil, err
	}
	// Content that is also in a visible file is no secret, and Git needs it for that file.
	entries, err := listEntries(git, "ls-files", "--stage")
	for _, entry := range entries {
		if withheld[entry.ObjectID] != "" && !e.isWithheld(update, entry.name) &&
			hasBlobContent(git, entry) {
			delete(withheld, entry.ObjectID)
		}
	}
	return withheld, err
}

// hasBlobContent reports whether the work tree's file is the blob that the index has for it.
func hasBlobContent(git gitRunner, entry listedEntry) bool {
	objectID, err := git.runCommand("hash-object", "--", entry.name)
	return err == nil && objectID == entry.ObjectID
}
