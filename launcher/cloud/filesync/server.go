package filesync

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

const protocolVersion = 1

// maxSharedVersions bounds the versions of one path that a session remembers.
const maxSharedVersions = 16

// greeting starts an operation. The server scans its files while the client scans its own, and then serves requests.
type greeting struct {
	Version  int
	Includes []string
}

type requestKind uint8

const (
	// requestSnapshot is answered with a snapshotReply.
	requestSnapshot requestKind = iota + 1
	// requestUnshared is answered with a snapshotReply that has no Snapshot.
	requestUnshared
	// requestHistory is answered with a historyReply.
	requestHistory
	// requestDownload is answered with the files for Changes, and a blob with the data for Import.Updates.
	requestDownload
	// requestUpload is followed by the same data, and answered with an uploadReply.
	requestUpload
	// requestFinish records Shared and SharedTips, is answered with true, and ends the operation.
	requestFinish
)

type request struct {
	Kind          requestKind
	BucketDigests []bucketDigest
	Ancestors     map[string][]string
	Changes       []fileChange
	Import        importRequest
	// Shared has versions that the client has too, and SharedTips such commits.
	Shared     map[string]version
	SharedTips []string
}

type snapshotReply struct {
	// Snapshot omits the buckets for which IsBucketEqual is set.
	Snapshot      snapshot
	IsBucketEqual []bool
	// UnsharedPaths have changes that no client has, and UnsharedCommits describes such commits.
	UnsharedPaths, UnsharedCommits []string
	// IsNew is set until a push has completed.
	IsNew bool
}

type historyReply struct {
	Comparisons map[string]comparison
	Versions    map[string][]version
}

type uploadReply struct {
	Outcome outcome
	Error   string
}

// sharedState is what a session has received from a client or delivered to one.
type sharedState struct {
	HasPush bool
	// Versions has the versions of each path, oldest first.
	Versions map[string][]version
	Tips     map[string]bool
}

func (s *sharedState) getLastVersion(name string) version {
	if versions := s.Versions[name]; len(versions) > 0 {
		return versions[len(versions)-1]
	}
	return version{}
}

// Server is the session's side. It runs in the supervisor, outside the sandbox.
type Server struct {
	// Root is the copy of the project, which is empty before the first push. Commands cannot reach StateDir.
	Root, StateDir string
	// GetSession is not called until the first push has filled Root.
	GetSession func() (*launcher.Session, error)

	// mu serializes operations, and guards the fields below.
	mu sync.Mutex
	// shared is nil until it has been loaded. It is ahead of its file while the volume is full.
	shared         *sharedState
	grantedSession *launcher.Session
}

// serverOperation is one call of [Server.Serve].
type serverOperation struct {
	*Server
	ctx    context.Context
	input  *decoder
	output *encoder
	files  *tree
	// isFirstPush is set if Root was empty and nothing was ever pushed, so that all it will contain is the user's.
	isFirstPush bool
	current     *snapshot
	// host and resolved are set by loadPolicy.
	host     *hostenv.Host
	resolved *policy.Resolved
}

// Serve serves one operation of a [Client], which also receives any error. Concurrent calls take turns.
func (s *Server) Serve(ctx context.Context, stream io.ReadWriter) error {
	operation := serverOperation{Server: s, ctx: ctx, input: newDecoder(stream), output: newEncoder(stream)}
	err := operation.serveRequests()
	if err != nil {
		go func() { _, _ = io.Copy(io.Discard, stream) }() // the client may have to finish a write before it reads
		_ = operation.output.finishBlob(err)
	}
	return err
}

func (s *Server) getSharedStatePath() string { return filepath.Join(s.StateDir, "sync-shared") }

func (o *serverOperation) serveRequests() error {
	hello, err := receiveMessage[greeting](o.input)
	if err != nil {
		return err
	}
	if hello.Version != protocolVersion {
		return fmt.Errorf("the session has version %d of the transfer protocol, not %d", protocolVersion, hello.Version)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	root, err := filepath.EvalSymlinks(o.Root)
	if err != nil {
		return err
	}
	o.files, err = openTree(root)
	if err != nil {
		return err
	}
	defer o.files.close()
	if err := o.scanProject(hello.Includes); err != nil {
		return err
	}
	for {
		next, err := receiveMessage[request](o.input)
		if err == nil {
			err = o.serveRequest(next)
		}
		if err != nil || next.Kind == requestFinish {
			return err
		}
	}
}

func (o *serverOperation) scanProject(includes []string) (err error) {
	if o.shared == nil {
		stored, err := loadRecord[sharedState](o.getSharedStatePath())
		if err != nil {
			return err
		}
		o.shared = &sharedState{HasPush: stored.HasPush, Versions: map[string][]version{}, Tips: map[string]bool{}}
		maps.Copy(o.shared.Versions, stored.Versions)
		maps.Copy(o.shared.Tips, stored.Tips)
	}
	o.isFirstPush = !o.shared.HasPush && o.files.isEmpty()
	scan := scanRequest{
		includes:     includes,
		earlierPaths: maps.Keys(o.shared.Versions),
		cacheFile:    filepath.Join(o.StateDir, "sync-cache"),
	}
	if !o.isFirstPush {
		scan.listing, err = queryWorker[listing](o, task{Kind: taskInspect}, bytes.NewReader(nil))
		if err != nil {
			return err
		}
	}
	for _, name := range scan.listing.Paths {
		if strings.HasPrefix(path.Base(name), temporaryPrefix) {
			_ = o.files.root.Remove(name) // left by a supervisor that was killed
		}
	}
	o.current, err = o.files.scanFiles(scan)
	if err != nil {
		return err
	}
	return o.omitStubs()
}

// loadPolicy resolves the session's policy on its first call.
func (o *serverOperation) loadPolicy() error {
	if o.resolved != nil {
		return nil
	}
	session, err := o.GetSession()
	if err != nil {
		return err
	}
	o.host = session.Policy().Host
	o.resolved, err = session.Policy().Resolve(policy.Command{})
	return err
}

// omitStubs removes from the snapshot the empty files that a running sandbox has at denied paths.
func (o *serverOperation) omitStubs() error {
	emptyDigest := sha256.Sum256(nil)
	for name, current := range o.current.Files {
		if current.Digest != emptyDigest || len(o.shared.Versions[name]) > 0 {
			continue
		}
		if err := o.loadPolicy(); err != nil {
			return err
		}
		if !o.resolved.ShowsContent(filepath.Join(o.files.root.Name(), name)) {
			delete(o.current.Files, name)
		}
	}
	return nil
}

// runTask runs request in the session's sandbox, unless no command can have written to Root.
func (o *serverOperation) runTask(request task, payload io.Reader, output io.Writer) error {
	request.Root = o.files.root.Name()
	if o.isFirstPush {
		return runTask(newGitRunner(o.ctx, request.Root), request, newDecoder(payload), newEncoder(output))
	}
	session, err := o.GetSession()
	if err != nil {
		return err
	}
	executable, err := findOwnExecutable()
	if err != nil {
		return err
	}
	if o.grantedSession != session {
		if err := session.Grant(pathrule.NewGrantFix(executable, pathrule.ReadOnly)); err != nil {
			return err
		}
		o.grantedSession = session
	}
	return runWorker(session.Command(o.ctx, executable, workerArgument), request, payload, output)
}

func queryWorker[T any](o *serverOperation, request task, payload io.Reader) (T, error) {
	var output bytes.Buffer
	runErr := o.runTask(request, payload, &output)
	result, err := receiveMessage[T](newDecoder(&output))
	return result, cmp.Or(runErr, err)
}

func (o *serverOperation) serveRequest(next request) error {
	switch next.Kind {
	case requestSnapshot, requestUnshared:
		reply := snapshotReply{
			UnsharedPaths:   o.listUnsharedPaths(),
			UnsharedCommits: o.listUnsharedCommits(),
			IsNew:           !o.shared.HasPush,
		}
		if len(next.BucketDigests) > 0 {
			reply.Snapshot, reply.IsBucketEqual = o.current.subtractBuckets(next.BucketDigests)
		}
		return sendMessage(o.output, reply)
	case requestHistory:
		comparisons, err := queryWorker[map[string]comparison](o, task{Kind: taskCompare, Ancestors: next.Ancestors},
			bytes.NewReader(nil))
		if err != nil {
			return err
		}
		return sendMessage(o.output, historyReply{Comparisons: comparisons, Versions: o.shared.Versions})
	case requestDownload:
		err := o.files.sendFiles(o.output, next.Changes)
		if err == nil && len(next.Import.Updates) > 0 {
			err = o.runTask(task{Kind: taskExport, Import: next.Import}, bytes.NewReader(nil), o.output)
		}
		if err != nil {
			return err
		}
		return o.output.finishBlob(nil)
	case requestUpload:
		return o.receiveUpload(next)
	case requestFinish:
		o.recordShared(next.Shared, next.SharedTips)
		return sendMessage(o.output, true)
	}
	return fmt.Errorf("unknown request %d", next.Kind)
}

// receiveUpload writes the files from outside the sandbox, which would quarantine the user's own protected files.
func (o *serverOperation) receiveUpload(upload request) error {
	var protectedFiles *approver
	if o.shared.HasPush && len(upload.Changes) > 0 { // no command runs before the first push has completed
		if err := o.loadPolicy(); err != nil {
			return err
		}
		protectedFiles = &approver{host: o.host, resolved: o.resolved, root: o.files.root.Name()}
	}
	result, err := o.files.applyFiles(o.input, upload.Changes, protectedFiles)
	if err == nil {
		upload.Import.KeepsCheckout = upload.Import.KeepsCheckout || !result.isComplete()
		result.Repositories, err = o.importUploadedRepositories(upload.Import)
	}
	o.shared.HasPush = o.shared.HasPush || err == nil
	o.recordShared(result.Applied, nil)
	reply := uploadReply{Outcome: result}
	if err != nil {
		reply.Error = err.Error()
	}
	return errors.Join(sendMessage(o.output, reply), err)
}

func (o *serverOperation) importUploadedRepositories(request importRequest) (map[string]repositoryOutcome, error) {
	data := o.input.openBlob()
	if len(request.Updates) == 0 {
		_, err := io.Copy(io.Discard, data)
		return nil, err
	}
	reader, writer := io.Pipe()
	copyResult := make(chan error, 1)
	go func() {
		output := newEncoder(writer)
		err := output.copyContent(data)
		_ = output.finishBlob(err) // the worker reports a truncated input
		writer.Close()
		copyResult <- err
	}()
	result, err := queryWorker[outcome](o, task{Kind: taskApply, Import: request}, reader)
	_, _ = io.Copy(io.Discard, reader)
	return result.Repositories, cmp.Or(<-copyResult, err)
}

func (o *serverOperation) recordShared(versions map[string]version, tips []string) {
	isChanged := !pathutil.Exists(o.getSharedStatePath())
	for name, current := range versions {
		if current != o.shared.getLastVersion(name) {
			history := o.shared.Versions[name]
			o.shared.Versions[name] = append(history[max(len(history)+1-maxSharedVersions, 0):], current)
			isChanged = true
		}
	}
	for _, tip := range tips {
		isChanged = isChanged || !o.shared.Tips[tip]
		o.shared.Tips[tip] = true
	}
	if isChanged && o.shared.HasPush {
		// A pull must work when the volume is full. With an older record, more changes count as not pulled.
		_ = saveRecord(o.getSharedStatePath(), o.shared)
	}
}

func (o *serverOperation) listUnsharedPaths() []string {
	var names []string
	for name, current := range o.current.Files {
		if current != o.shared.getLastVersion(name) {
			names = append(names, name)
		}
	}
	for name := range o.shared.Versions {
		if !o.current.Files[name].exists() && o.shared.getLastVersion(name).exists() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (o *serverOperation) listUnsharedCommits() []string {
	var descriptions []string
	for directory, state := range o.current.Repositories {
		suffix := ""
		if directory != "." {
			suffix = " in " + directory
		}
		for name, commit := range state.Branches {
			if !o.shared.Tips[commit] {
				descriptions = append(descriptions, "commits on "+name+suffix)
			}
		}
		if state.Checkout.Branch == "" && !o.shared.Tips[state.Checkout.Head] {
			descriptions = append(descriptions, "commits on a detached HEAD"+suffix)
		}
		if state.HasStash {
			descriptions = append(descriptions, "a stash"+suffix)
		}
	}
	slices.Sort(descriptions)
	return descriptions
}
