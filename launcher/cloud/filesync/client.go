package filesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/workspace"
)

const lockRetryInterval = 50 * time.Millisecond

// Client is the side of the user's machine.
type Client struct {
	// Config selects the project and its policy.
	Config    launcher.Config
	SessionID string
	// SessionName names the references refs/sluice/NAME/BRANCH. It defaults to SessionID.
	SessionName string
	// OpenStream returns a stream to [Server.Serve].
	OpenStream func(context.Context) (io.ReadWriteCloser, error)
	// Progress is a terminal, or nil.
	Progress io.Writer
}

// connection is one stream to the server.
type connection struct {
	input       *decoder
	output      *encoder
	meter       *progressMeter
	closeStream func()
}

func (c *Client) openConnection(ctx context.Context, includes []string) (*connection, error) {
	stream, err := c.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	cancelClose := context.AfterFunc(ctx, func() { stream.Close() })
	meter := &progressMeter{stream: stream, terminal: c.Progress, lastReportTime: time.Now()}
	result := &connection{input: newDecoder(meter), output: newEncoder(meter), meter: meter}
	result.closeStream = func() {
		cancelClose()
		stream.Close()
		meter.clearReport()
	}
	if err := sendMessage(result.output, greeting{Version: protocolVersion, Includes: includes}); err != nil {
		result.closeStream()
		return nil, err
	}
	return result, nil
}

func exchangeMessages[T any](peer *connection, next request) (T, error) {
	sendErr := sendMessage(peer.output, next)
	reply, err := receiveMessage[T](peer.input) // a server that has failed has sent the cause
	return reply, cmp.Or(err, sendErr)
}

// ListUnpulled describes the session's changes and commits that no device has pulled. It needs no local project.
func (c *Client) ListUnpulled(ctx context.Context) ([]string, error) {
	peer, err := c.openConnection(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer peer.closeStream()
	reply, err := exchangeMessages[snapshotReply](peer, request{Kind: requestUnshared})
	if err != nil {
		return nil, err
	}
	_, err = exchangeMessages[bool](peer, request{Kind: requestFinish})
	return append(reply.UnsharedPaths, reply.UnsharedCommits...), err
}

// operation is one push or pull.
type operation struct {
	*Client
	*connection
	ctx      context.Context
	resolved *policy.Resolved
	git      gitRunner
	files    *tree
	stateDir string
	// includes and selectedPaths are relative to the project's root.
	includes, selectedPaths []string
	*visibility

	baseline baseline
	// isBaselineStored is set while baseline equals its file.
	isBaselineStored bool
	local, remote    *snapshot
	// listedPaths are the local paths that were not ignored at the start.
	listedPaths   []string
	unsharedPaths []string
	sharedTips    []string
	result        Result
}

// runOperation calls transfer when both snapshots and the baseline are known.
func (c *Client) runOperation(
	ctx context.Context,
	options PushOptions,
	transfer func(*operation) error,
) (*Result, error) {
	o := &operation{Client: c, ctx: ctx}
	if err := o.loadPolicy(options); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(o.stateDir, o.getBaselineName()+".lock"))
	if _, err := lock.TryLockContext(ctx, lockRetryInterval); err != nil {
		return nil, err
	}
	defer lock.Close()
	var err error
	o.files, err = openTree(o.git.directory)
	if err != nil {
		return nil, err
	}
	defer o.files.close()
	o.connection, err = c.openConnection(ctx, o.includes)
	if err != nil {
		return nil, err
	}
	defer o.closeStream()
	if err := o.loadSnapshots(); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	err = transfer(o)
	if !options.DryRun {
		err = errors.Join(err, o.saveBaseline())
	}
	if err == nil {
		err = o.finishOperation(options.DryRun)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	slices.Sort(o.result.Conflicts)
	slices.SortFunc(o.result.Failures, func(a, b Failure) int { return strings.Compare(a.Path, b.Path) })
	return &o.result, nil
}

func (o *operation) getBaselineName() string { return formatBaselineName(o.SessionID) }

func (o *operation) loadPolicy(options PushOptions) error {
	// The rules for files apply also where the user has turned the sandbox off.
	o.Client = new(*o.Client)
	o.Config.Sandbox = new(true)
	loaded, err := policy.Load(o.Config.Options)
	if err != nil {
		return err
	}
	o.resolved, err = loaded.Resolve(policy.Command{})
	if err != nil {
		return err
	}
	root := loaded.Project.Root
	if !o.resolved.ShowsContent(root) {
		return fmt.Errorf("the policy does not let commands read %s", root)
	}
	o.git = gitRunner{
		ctx:        o.ctx,
		executable: o.resolved.FindExecutable("git"),
		environ:    loaded.Host.Environ,
		directory:  root,
	}
	o.stateDir = getStateDir(loaded)
	var includeErr, selectionErr error
	o.includes, includeErr = convertToProjectPaths(options.Include, loaded)
	o.selectedPaths, selectionErr = convertToProjectPaths(options.Paths, loaded)
	if err := errors.Join(includeErr, selectionErr, os.MkdirAll(o.stateDir, 0o700)); err != nil {
		return err
	}
	o.visibility, err = o.loadVisibility(loaded.Host.Dir)
	return err
}

func convertToProjectPaths(arguments []string, loaded *policy.Policy) ([]string, error) {
	var names []string
	for _, argument := range arguments {
		name, err := filepath.Rel(loaded.Project.Root, loaded.Host.Abs(argument, loaded.Host.Dir))
		name = filepath.ToSlash(name)
		if err != nil || (name != "." && checkPath(name) != nil) {
			return nil, fmt.Errorf("%q is outside the project's files in %s", argument, loaded.Project.Root)
		}
		names = append(names, name)
	}
	return names, nil
}

func (o *operation) isSelected(name string) bool {
	return len(o.selectedPaths) == 0 || isUnderAny(name, o.selectedPaths)
}

func (o *operation) loadBaseline() error {
	stored, err := loadRecord[baseline](filepath.Join(o.stateDir, o.getBaselineName()))
	if err != nil {
		return err
	}
	status, err := workspace.ReadStatus(o.git.directory)
	_, hadRepository := stored.Repositories["."]
	o.isBaselineStored = stored.RootInode == status.Inode && !o.files.isEmpty() &&
		(!hadRepository || pathutil.Exists(filepath.Join(o.git.directory, ".git")))
	o.baseline = baseline{RootInode: status.Inode, Files: manifest{}, Repositories: map[string]repositoryBaseline{}}
	if o.isBaselineStored && stored.Files != nil {
		o.baseline.Files = stored.Files
	}
	if o.isBaselineStored {
		maps.Copy(o.baseline.Repositories, stored.Repositories)
	}
	o.baseline.Unignored = map[string]bool{}
	maps.Copy(o.baseline.Unignored, stored.Unignored)
	return err
}

func (o *operation) loadSnapshots() error {
	if err := o.loadBaseline(); err != nil {
		return err
	}
	listed, err := inspectProject(o.git)
	if err != nil {
		return err
	}
	o.listedPaths = listed.Paths
	o.local, err = o.files.scanFiles(scanRequest{
		listing:      listed,
		includes:     o.includes,
		earlierPaths: maps.Keys(o.baseline.Files),
		isVisible:    o.getFilter(),
		cacheFile:    filepath.Join(o.stateDir, "cache"),
	})
	if err != nil {
		return err
	}
	digests := o.local.computeBucketDigests(len(o.local.Files)/filesPerBucket + 1)
	reply, err := exchangeMessages[snapshotReply](o.connection, request{Kind: requestSnapshot, BucketDigests: digests})
	if err != nil {
		return err
	}
	o.remote = &reply.Snapshot
	o.unsharedPaths = reply.UnsharedPaths
	if len(reply.IsBucketEqual) != len(digests) {
		return fmt.Errorf("the session has compared %d buckets instead of %d", len(reply.IsBucketEqual), len(digests))
	}
	if err := checkSnapshot(o.remote); err != nil {
		return fmt.Errorf("the session's list of files is invalid: %w", err)
	}
	o.remote.restoreBuckets(o.local, reply.IsBucketEqual)
	for _, side := range []*snapshot{o.local, o.remote} {
		for directory, state := range side.Repositories {
			maps.DeleteFunc(state.Checkout.Staged, func(name string, _ indexEntry) bool {
				return !o.isVisible(path.Join(directory, name))
			})
		}
	}
	if o.isBaselineStored || reply.IsNew {
		return nil
	}
	return o.deriveBaseline()
}

// recordOutcome updates the snapshot of the destination, the baseline and the result.
func (o *operation) recordOutcome(destination *snapshot, planned request, result outcome) {
	for _, change := range planned.Changes {
		if applied, isApplied := result.Applied[change.Path]; isApplied {
			destination.Files.setVersion(change.Path, applied)
			o.baseline.Files.setVersion(change.Path, applied)
			o.isBaselineStored = false
			o.result.Changes = append(o.result.Changes, describeChange(change))
		}
	}
	o.result.Conflicts = append(o.result.Conflicts, result.Conflicts...)
	o.result.Failures = append(o.result.Failures, result.Failures...)
	for _, update := range planned.Import.Updates {
		imported, isImported := result.Repositories[update.Path]
		if !isImported {
			continue
		}
		stored := o.baseline.Repositories[update.Path]
		if imported.HasCheckout {
			stored.Checkout = update.Source.Checkout
		}
		if !planned.Import.IsTrusted {
			stored.PulledBranches = o.remote.Repositories[update.Path].Branches
		}
		o.baseline.Repositories[update.Path] = stored
		o.isBaselineStored = false
		o.sharedTips = append(o.sharedTips, update.Source.listTips()...)
		o.result.Notes = append(o.result.Notes, imported.Notes...)
	}
}

// recordPlan fills the result of a dry run.
func (o *operation) recordPlan(planned request) {
	for _, change := range planned.Changes {
		o.result.Changes = append(o.result.Changes, describeChange(change))
	}
	for _, update := range planned.Import.Updates {
		o.result.Notes = append(o.result.Notes, "would transfer the commits and the index of "+
			filepath.Join(o.git.directory, update.Path))
	}
}

func describeChange(change fileChange) Change {
	switch {
	case !change.After.exists():
		return Change{Path: change.Path, Action: Deleted}
	case !change.Before.exists():
		return Change{Path: change.Path, Action: Added}
	}
	return Change{Path: change.Path, Action: Modified}
}

func (o *operation) saveBaseline() error {
	if !o.advanceBaseline() && o.isBaselineStored {
		return nil
	}
	return saveRecord(filepath.Join(o.stateDir, o.getBaselineName()), o.baseline)
}

// finishOperation tells the session which of its changes this machine has.
func (o *operation) finishOperation(isDryRun bool) error {
	finish := request{Kind: requestFinish, Shared: map[string]version{}}
	if !isDryRun {
		for _, name := range o.unsharedPaths {
			if o.baseline.Files[name] == o.remote.Files[name] {
				finish.Shared[name] = o.remote.Files[name]
			}
		}
		finish.SharedTips = o.sharedTips
		for directory, remote := range o.remote.Repositories {
			isLocalTip := buildSet(o.local.Repositories[directory].listTips())
			for _, tip := range remote.listTips() {
				if isLocalTip[tip] {
					finish.SharedTips = append(finish.SharedTips, tip)
				}
			}
		}
	}
	_, err := exchangeMessages[bool](o.connection, finish)
	return err
}
