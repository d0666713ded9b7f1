package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/launcher/cloud"
)

const (
	// removalTimeout bounds the wait for a deleted pod or claim to disappear.
	removalTimeout    = 2 * time.Minute
	claimPollInterval = 100 * time.Millisecond
)

// storedSession is the content of a session's ConfigMap.
type storedSession struct {
	cloud.Spec
	uid     types.UID
	created time.Time
}

func decodeSession(record *corev1.ConfigMap) (*storedSession, error) {
	spec, err := decodeRecord[cloud.Spec](record)
	return &storedSession{Spec: spec, uid: record.UID, created: record.CreationTimestamp.Time}, err
}

func (s *storedSession) buildOwnerReferences() []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: formatSessionName(s.Name), UID: s.uid}}
}

// ownsPod is false for nil, and for the pod of a deleted session that had the same name.
func (s *storedSession) ownsPod(pod *corev1.Pod) bool {
	return pod != nil && pod.Labels[IDLabel] == s.ID
}

func (s *storedSession) describe(pod *corev1.Pod) cloud.Session {
	session := cloud.Session{Spec: s.Spec, State: cloud.Stopped, Created: s.created}
	if s.ownsPod(pod) {
		session.State, session.Detail = describePod(pod)
	}
	return session
}

func (b *Backend) getSession(ctx context.Context, name string) (*storedSession, error) {
	if err := cloud.CheckName(name); err != nil {
		return nil, err
	}
	record, err := b.configMaps.find(ctx, formatSessionName(name))
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("%w: %s", cloud.ErrNotFound, name)
	}
	return decodeSession(record)
}

func (b *Backend) listSessions(ctx context.Context) ([]*storedSession, error) {
	records, err := b.configMaps.list(ctx, selectRecords(sessionKind))
	if err != nil {
		return nil, err
	}
	sessions := make([]*storedSession, len(records))
	for index := range records {
		sessions[index], err = decodeSession(&records[index])
		if err != nil {
			return nil, err
		}
	}
	return sessions, nil
}

// Create stores the defaults in spec, so that a change of them does not affect an existing session.
func (b *Backend) Create(ctx context.Context, spec cloud.Spec) error {
	if err := cloud.CheckName(spec.Name); err != nil {
		return err
	}
	admin, err := b.GetAdminConfig(ctx)
	if err != nil {
		return err
	}
	spec, err = applyDefaults(spec, admin)
	if err != nil {
		return err
	}
	session, err := b.createSessionRecord(ctx, spec)
	if err != nil {
		return err
	}
	if err := b.createDependents(ctx, session, admin); err != nil {
		// The garbage collector deletes the dependents.
		return errors.Join(err, b.configMaps.remove(context.WithoutCancel(ctx), formatSessionName(spec.Name), session.uid))
	}
	return nil
}

func (b *Backend) createSessionRecord(ctx context.Context, spec cloud.Spec) (*storedSession, error) {
	record := newRecord(sessionKind, formatSessionName(spec.Name), spec)
	if err := encodeRecord(record, spec); err != nil {
		return nil, err
	}
	record, err := b.configMaps.create(ctx, record)
	if err == nil {
		return decodeSession(record)
	}
	if !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("create the session: %w", err)
	}
	existing, err := b.getSession(ctx, spec.Name)
	if err == nil && existing.ID != spec.ID { // an equal ID means that a retried request had succeeded
		return nil, fmt.Errorf("%w: %s", cloud.ErrExists, spec.Name)
	}
	return existing, err
}

func (b *Backend) createDependents(ctx context.Context, session *storedSession, admin AdminConfig) error {
	claim, err := BuildClaim(session.Spec, admin)
	if err != nil {
		return err
	}
	claim.OwnerReferences = session.buildOwnerReferences()
	if _, err := b.claims.create(ctx, claim); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create the session's volume: %w", err)
	}
	budget := BuildDisruptionBudget(session.Spec)
	budget.OwnerReferences = session.buildOwnerReferences()
	if _, err := b.budgets.create(ctx, budget); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create the session's disruption budget: %w", err)
	}
	return nil
}

// getSessionAndPod sends its two requests concurrently. The pod may be nil, or a deleted session's.
func (b *Backend) getSessionAndPod(ctx context.Context, name string) (*storedSession, *corev1.Pod, error) {
	if err := cloud.CheckName(name); err != nil {
		return nil, nil, err
	}
	var session *storedSession
	var pod *corev1.Pod
	var requests errgroup.Group
	requests.Go(func() (err error) {
		session, err = b.getSession(ctx, name)
		return err
	})
	requests.Go(func() (err error) {
		pod, err = b.pods.find(ctx, formatSessionName(name))
		return err
	})
	err := requests.Wait()
	return session, pod, err
}

// Get implements [cloud.Backend].
func (b *Backend) Get(ctx context.Context, name string) (cloud.Session, error) {
	session, pod, err := b.getSessionAndPod(ctx, name)
	if err != nil {
		return cloud.Session{}, err
	}
	return session.describe(pod), nil
}

// List implements [cloud.Backend].
func (b *Backend) List(ctx context.Context) ([]cloud.Session, error) {
	stored, err := b.listSessions(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := b.pods.list(ctx, metav1.ListOptions{LabelSelector: IDLabel})
	if err != nil {
		return nil, err
	}
	podsByName := map[string]*corev1.Pod{}
	for index := range pods {
		podsByName[pods[index].Name] = &pods[index]
	}
	sessions := make([]cloud.Session, len(stored))
	for index, session := range stored {
		sessions[index] = session.describe(podsByName[formatSessionName(session.Name)])
	}
	return sessions, nil
}

// Stop implements [cloud.Backend].
func (b *Backend) Stop(ctx context.Context, name string) error {
	session, pod, err := b.getSessionAndPod(ctx, name)
	if err != nil || !session.ownsPod(pod) {
		return err
	}
	return b.removePod(ctx, session, pod)
}

// Delete implements [cloud.Backend].
func (b *Backend) Delete(ctx context.Context, name string) error {
	session, pod, err := b.getSessionAndPod(ctx, name)
	if err != nil {
		return err
	}
	if session.ownsPod(pod) {
		err = b.removePod(ctx, session, pod)
	} else {
		_, err = b.recordUsage(ctx, session, observation{}) // it may need the budget
	}
	if err != nil {
		return err
	}
	// If this client ends after the next request, the garbage collector and ListUsage complete the deletion.
	if err := b.configMaps.remove(ctx, formatSessionName(name), session.uid); err != nil {
		return err
	}
	if _, err := b.recordUsage(ctx, session, observation{isSessionDeleted: true}); err != nil {
		return err
	}
	uniqueName := formatUniqueName(name, session.ID)
	return errors.Join(b.budgets.remove(ctx, uniqueName, ""), b.removeClaim(ctx, uniqueName))
}

// removeClaim also waits for a pod that another client has just created, because that protects the claim.
func (b *Backend) removeClaim(ctx context.Context, claimName string) error {
	if err := b.claims.remove(ctx, claimName, ""); err != nil {
		return err
	}
	for deadline := time.Now().Add(removalTimeout); time.Now().Before(deadline); {
		if claim, err := b.claims.find(ctx, claimName); claim == nil {
			return err
		}
		if err := sleep(ctx, claimPollInterval); err != nil {
			return err
		}
	}
	return fmt.Errorf("the volume claim %s still exists %s after its deletion", claimName, removalTimeout)
}

// removePod returns when pod is gone, and its usage is recorded. It never forces the deletion, which would let a
// second pod start while the first may still write to the volume.
func (b *Backend) removePod(ctx context.Context, session *storedSession, pod *corev1.Pod) error {
	// A usage record that cannot be written must not keep the session's compute running.
	_, usageErr := b.recordUsage(ctx, session, observation{})
	if err := b.pods.remove(ctx, pod.Name, pod.UID); err != nil {
		return errors.Join(usageErr, err)
	}
	for deadline := time.Now().Add(removalTimeout); time.Now().Before(deadline); {
		current, isGone, err := b.waitForPodChange(ctx, pod, maxWatchTime)
		if err != nil {
			return err
		}
		pod = current
		if isGone {
			_, err := b.recordUsage(ctx, session, observation{removedPod: pod})
			return err
		}
	}
	return fmt.Errorf("the node %s has not confirmed within %s that the pod %s has stopped",
		pod.Spec.NodeName, removalTimeout, pod.Name)
}
