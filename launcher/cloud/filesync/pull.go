package filesync

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/textutil"
)

// Pull applies the session's changes to the project, as one sandboxed run. It overwrites no local change.
func (c *Client) Pull(ctx context.Context, options PullOptions) (*Result, error) {
	common := PushOptions{Include: options.Include, Paths: options.Paths, DryRun: options.DryRun}
	return c.runOperation(ctx, common, func(o *operation) error { return o.pullChanges(options) })
}

func (o *operation) pullChanges(options PullOptions) error {
	download := request{Kind: requestDownload}
	isReceived := func(name string) bool {
		if o.isSelected(name) && !o.isVisible(name) {
			o.result.Notes = append(o.result.Notes, name+" was skipped, because the policy denies or masks it")
			return false
		}
		return o.isSelected(name)
	}
	download.Changes, o.result.Conflicts = o.planFiles(o.remote, o.local, isReceived, options.Force)
	download.Import = importRequest{
		Updates:       o.planRepositories(o.remote, o.local, false),
		RefPrefix:     namedRefPrefix + cmp.Or(o.SessionName, o.SessionID) + "/",
		KeepsCheckout: len(o.result.Conflicts) > 0,
	}
	o.reportUnreadableFiles(o.remote)
	if options.DryRun {
		o.recordPlan(download)
		download.Import.Updates = nil
	}
	if len(download.Changes)+len(download.Import.Updates) == 0 {
		return nil
	}
	// Nothing is applied until all has arrived.
	spool, err := os.CreateTemp(o.stateDir, temporaryPrefix)
	if err != nil {
		return err
	}
	defer spool.Close()
	if os.Remove(spool.Name()) != nil {
		defer os.Remove(spool.Name())
	}
	if err := o.downloadChanges(download, spool, cmp.Or(options.MaxBytes, DefaultMaxPullBytes)); err != nil {
		return err
	}
	if options.DryRun {
		return nil
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	applyErr := o.applyInSandbox(download, spool)
	return errors.Join(applyErr, o.recordUnignoredPaths(download))
}

// recordUnignoredPaths finds the local files that Git lists only as a result of the pull.
func (o *operation) recordUnignoredPaths(download request) error {
	isIgnoreFile := func(change fileChange) bool { return strings.EqualFold(path.Base(change.Path), ".gitignore") }
	if len(download.Import.Updates) == 0 && !slices.ContainsFunc(download.Changes, isIgnoreFile) {
		return nil
	}
	git := o.git
	git.ctx = context.WithoutCancel(o.ctx)
	listed, err := inspectProject(git)
	if err != nil {
		return err
	}
	isExpected := buildSet(o.listedPaths)
	for _, change := range download.Changes {
		isExpected[change.Path] = true
	}
	for _, update := range download.Import.Updates {
		isExpected[update.Path] = true
	}
	var names []string
	for _, name := range listed.Paths {
		if isExpected[name] || o.baseline.Unignored[name] {
			continue
		}
		_, isRepository := listed.Repositories[name]
		if status, _ := o.files.readStatus(name); isRepository || getKind(status) != kindAbsent {
			o.baseline.Unignored[name] = true
			o.isBaselineStored = false
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		o.result.Notes = append(o.result.Notes, fmt.Sprintf(
			"Git no longer ignores %s (%d in total); push sends such a file only with --include", names[0], len(names)))
	}
	return nil
}

// boundedWriter fails when it has received more than maxBytes.
type boundedWriter struct {
	output              io.Writer
	byteCount, maxBytes int64
}

func (w *boundedWriter) Write(data []byte) (int, error) {
	w.byteCount += int64(len(data))
	if w.byteCount > w.maxBytes {
		return 0, &textutil.HintError{
			Err:  fmt.Errorf("the session's changes exceed %s", units.BytesSize(float64(w.maxBytes))),
			Hint: "name the paths to pull, or raise the limit with --max-size",
		}
	}
	return w.output.Write(data)
}

// downloadChanges copies the reply to download into spool, and computes the diff.
func (o *operation) downloadChanges(download request, spool io.Writer, maxBytes int64) error {
	query := download
	query.Changes = slices.Clone(download.Changes)
	for index := range query.Changes {
		query.Changes[index].Before = version{} // it may be the digest of an ignored file
	}
	if err := sendMessage(o.output, query); err != nil {
		return err
	}
	output := newEncoder(&boundedWriter{output: spool, maxBytes: maxBytes})
	var diff diffBuilder
	for _, change := range download.Changes {
		var content prefixBuffer
		if change.After.exists() {
			err := output.copyContent(io.TeeReader(o.input.openBlob(), &content))
			if _, isIntact := errors.AsType[senderError](err); err != nil && !isIntact {
				return err
			}
			if err := output.endBlob(err); err != nil {
				return err
			}
			if err != nil {
				continue
			}
		}
		diff.addChange(o.files, change, content.data)
	}
	o.result.Diff = diff.text.String()
	if err := output.copyContent(o.input.openBlob()); err != nil {
		return err
	}
	return output.finishBlob(nil)
}

func (o *operation) applyInSandbox(download request, spool io.Reader) error {
	executable, err := findOwnExecutable()
	if err != nil {
		return err
	}
	args := []string{executable, workerArgument}
	if !hasRepository(o.git.directory) {
		// Outside a repository, existing protected files are read-only unless the command line calls Git.
		// With such a call, changes to them are quarantined.
		args = []string{"/bin/sh", "-c", "git --version >/dev/null 2>&1; exec " + textutil.QuoteWords(args...)}
	}
	command := launcher.Command(o.ctx, args[0], args[1:]...)
	command.Config = o.Config
	command.Config.Required = true
	command.Config.Checkpoint = new(true)
	if !o.resolved.ShowsContent(executable) {
		command.Config.ReadOnly = append(slices.Clone(o.Config.ReadOnly), executable)
	}
	var output bytes.Buffer
	apply := task{Kind: taskApply, Root: o.git.directory, Changes: download.Changes, Import: download.Import}
	runErr := runWorker(command, apply, spool, &output)
	result, err := receiveMessage[outcome](newDecoder(&output))
	// A change that the quarantine has reverted must not enter the baseline: a push would revert it in the session.
	for _, change := range download.Changes {
		applied, isApplied := result.Applied[change.Path]
		if !isApplied || applied == change.Before {
			continue
		}
		if current, err := o.files.readVersion(change.Path); err == nil && current == change.Before {
			delete(result.Applied, change.Path)
			o.result.Quarantined = append(o.result.Quarantined, change.Path)
		}
	}
	for index, failure := range result.Failures {
		if isProtected(o.resolved, filepath.Join(o.git.directory, failure.Path)) {
			result.Failures[index].Reason = "it is read-only for commands; if it is a protected file, accept it with --rw"
		}
	}
	o.recordOutcome(o.local, download, result)
	return cmp.Or(runErr, err)
}
