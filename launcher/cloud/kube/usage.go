package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/launcher/cloud"
)

// observation is what a client knows about a session beyond the current objects.
type observation struct {
	// removedPod is the last state of a pod that is gone.
	removedPod *corev1.Pod
	// connectedUID identifies a pod whose supervisor has answered.
	connectedUID     types.UID
	isSessionDeleted bool
}

// recordUsage brings the session's usage record up to date, and creates it if necessary.
func (b *Backend) recordUsage(ctx context.Context, session *storedSession, observed observation) (usageHistory, error) {
	for {
		history, err := b.tryRecordUsage(ctx, session, observed)
		if err == nil {
			return history, nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) { // these mean that another client has written
			return history, fmt.Errorf("record the usage of the session %s: %w", session.Name, err)
		}
	}
}

// tryRecordUsage reads the record before the pod. So a run in the record whose pod is not found has ended.
func (b *Backend) tryRecordUsage(
	ctx context.Context, session *storedSession, observed observation,
) (usageHistory, error) {
	record, history, err := b.loadUsage(ctx, session)
	if err != nil {
		return history, err
	}
	if err := b.updateHistory(ctx, session, &history, observed); err != nil {
		return history, err
	}
	previousDocument := record.Data[documentKey]
	if err := encodeRecord(record, history); err != nil {
		return history, err
	}
	if record.ResourceVersion == "" {
		_, err = b.configMaps.create(ctx, record)
	} else if record.Data[documentKey] != previousDocument {
		_, err = b.configMaps.update(ctx, record.Name, record)
	}
	return history, err
}

// loadUsage returns a new record if there is none.
func (b *Backend) loadUsage(ctx context.Context, session *storedSession) (*corev1.ConfigMap, usageHistory, error) {
	recordName := "sluice-usage-" + session.Name + "-" + session.ID
	record, err := b.configMaps.find(ctx, recordName)
	if err != nil {
		return nil, usageHistory{}, err
	}
	if record != nil {
		history, err := decodeRecord[usageHistory](record)
		return record, history, err
	}
	return newRecord(usageKind, recordName, session.Spec), usageHistory{
		ID:           session.ID,
		Name:         session.Name,
		Created:      session.created.UTC(),
		MemoryBytes:  session.MemoryBytes,
		StorageBytes: session.StorageBytes,
	}, nil
}

func (b *Backend) updateHistory(
	ctx context.Context, session *storedSession, history *usageHistory, observed observation,
) error {
	pod, err := b.pods.find(ctx, formatSessionName(session.Name))
	if err != nil {
		return err
	}
	if session.ownsPod(observed.removedPod) {
		history.applyPod(observed.removedPod)
	}
	var liveUID types.UID
	if session.ownsPod(pod) {
		history.applyPod(pod)
		if !hasExited(pod) && !observed.isSessionDeleted {
			liveUID = pod.UID
		}
	}
	if run := history.findRun(observed.connectedUID); run != nil {
		run.IsPending = false
	}
	now := time.Now().UTC().Truncate(time.Second) // the precision of the cluster's times
	if history.hasLostRuns(liveUID) {
		budget, err := b.budgets.find(ctx, formatUniqueName(session.Name, session.ID))
		if err != nil {
			return err
		}
		history.closeLostRuns(liveUID, budget, now)
	}
	if observed.isSessionDeleted {
		history.markDeleted(now)
	}
	return nil
}

// ListUsage also records what has happened since the last command.
func (b *Backend) ListUsage(ctx context.Context) ([]cloud.UsageRecord, error) {
	// In this order, a record whose session is not listed belongs to a deleted one.
	records, err := b.configMaps.list(ctx, selectRecords(usageKind))
	if err != nil {
		return nil, err
	}
	sessions, err := b.listSessions(ctx)
	if err != nil {
		return nil, err
	}
	var result []cloud.UsageRecord
	existingIDs := map[string]bool{}
	for _, session := range sessions {
		existingIDs[session.ID] = true
		history, err := b.recordUsage(ctx, session, observation{})
		if err != nil {
			return nil, err
		}
		result = append(result, history.toUsageRecord())
	}
	for index := range records {
		if existingIDs[records[index].Labels[IDLabel]] {
			continue
		}
		history, err := b.getFinalHistory(ctx, &records[index])
		if err != nil {
			return nil, err
		}
		result = append(result, history.toUsageRecord())
	}
	slices.SortStableFunc(result, func(a, b cloud.UsageRecord) int { return a.Created.Compare(b.Created) })
	return result, nil
}

// getFinalHistory completes the record of a session whose ConfigMap was deleted by other means than Delete.
func (b *Backend) getFinalHistory(ctx context.Context, record *corev1.ConfigMap) (usageHistory, error) {
	history, err := decodeRecord[usageHistory](record)
	if err != nil || !history.Deleted.IsZero() {
		return history, err
	}
	session := &storedSession{Spec: cloud.Spec{ID: history.ID, Name: history.Name}, created: history.Created}
	return b.recordUsage(ctx, session, observation{isSessionDeleted: true})
}
