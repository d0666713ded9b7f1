package filesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/policy/textutil"
)

// Push sends the project's changes to the session. It overwrites no change of the session's.
func (c *Client) Push(ctx context.Context, options PushOptions) (*Result, error) {
	return c.runOperation(ctx, options, func(o *operation) error { return o.pushChanges(options) })
}

func (o *operation) pushChanges(options PushOptions) error {
	for _, name := range o.includes {
		if status, _ := o.files.readStatus(name); !status.Exists() && !o.baseline.Files[name].exists() {
			return fmt.Errorf("--include names %q, which does not exist", name)
		}
	}
	for name := range o.baseline.Unignored {
		if isUnderAny(name, o.includes) {
			delete(o.baseline.Unignored, name)
			o.isBaselineStored = false
		} else {
			o.withholdPath(name)
		}
	}
	upload := request{Kind: requestUpload}
	isSent := func(name string) bool { return o.isSelected(name) && o.isVisible(name) }
	upload.Changes, o.result.Conflicts = o.planFiles(o.local, o.remote, isSent, options.Force)
	upload.Import = importRequest{
		Updates:       o.planRepositories(o.local, o.remote, true),
		RefPrefix:     namedRefPrefix + "pushed/",
		IsTrusted:     true,
		KeepsCheckout: len(o.result.Conflicts) > 0,
	}
	o.reportUnreadableFiles(o.local)
	if options.DryRun {
		o.recordPlan(upload)
		return nil
	}
	// The reply is read meanwhile, because the session stops reading when its volume is full.
	repositories := exporter{projectGit: o.git, output: newEncoder(o.output), isVisible: o.getFilter()}
	sendResult := make(chan error, 1)
	go func() { sendResult <- o.sendUpload(upload, &repositories) }()
	reply, err := receiveMessage[uploadReply](o.input)
	if reply.Error != "" {
		err = errors.New("in the session: " + reply.Error)
	}
	if err != nil {
		o.closeStream()
	}
	sendErr := <-sendResult
	o.recordOutcome(o.remote, upload, reply.Outcome)
	slices.Sort(repositories.withheldPaths)
	for _, name := range slices.Compact(repositories.withheldPaths) {
		o.result.Notes = append(o.result.Notes, "the history was sent without the content of "+name+
			", which the policy denies or masks")
	}
	if _, isRefused := errors.AsType[*textutil.HintError](sendErr); isRefused {
		return sendErr
	}
	return cmp.Or(err, sendErr)
}

func (o *operation) sendUpload(upload request, repositories *exporter) error {
	err := sendMessage(o.output, upload)
	if err == nil {
		err = o.files.sendFiles(o.output, upload.Changes)
	}
	if err == nil {
		err = repositories.exportRepositories(upload.Import.Updates)
	}
	return cmp.Or(err, o.output.finishBlob(err))
}

func (o *operation) reportUnreadableFiles(source *snapshot) {
	for name := range source.Unlisted {
		if source.Files[name].Kind == kindUnknown && o.isSelected(name) {
			o.result.Notes = append(o.result.Notes, name+" is not readable, and was skipped")
		}
	}
	slices.Sort(o.result.Notes)
}
