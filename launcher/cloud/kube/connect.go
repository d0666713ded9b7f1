package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/policy/textutil"
)

const (
	// startTimeout allows for a new node and a large image.
	startTimeout = 10 * time.Minute
	// quotaTimeout covers the delay with which the quota of an exited pod is released.
	quotaTimeout    = 3 * time.Second
	minExecInterval = 50 * time.Millisecond
)

// errPodChanged means that the session's pod must be read again.
var errPodChanged = errors.New("the session's pod has changed")

// Connect needs one request before the exec stream if the session is active, as kubectl does.
func (b *Backend) Connect(ctx context.Context, name string, report cloud.ReportProgress) (io.ReadWriteCloser, error) {
	if err := cloud.CheckName(name); err != nil {
		return nil, err
	}
	ctx = withProgress(ctx, report)
	c := &connector{Backend: b, name: name}
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		stream, err := c.tryConnect(ctx)
		if !errors.Is(err, errPodChanged) {
			return stream, err
		}
	}
	return nil, fmt.Errorf("the session %s has not started within %s", name, startTimeout)
}

// connector is the state of one call of Connect.
type connector struct {
	*Backend
	name string
	// createdUID identifies the pod that this call has created, if any.
	createdUID                types.UID
	execTimer, admissionTimer failureTimer
}

// failureTimer measures the time since the first of consecutive failures.
type failureTimer struct{ start time.Time }

func (t *failureTimer) hasExceeded(timeout time.Duration) bool {
	if t.start.IsZero() {
		t.start = time.Now()
	}
	return time.Since(t.start) >= timeout
}

func (c *connector) tryConnect(ctx context.Context) (io.ReadWriteCloser, error) {
	pod, err := c.pods.find(ctx, formatSessionName(c.name))
	if err != nil {
		return nil, err
	}
	if isRunning(pod) {
		return c.connectToRunningPod(ctx, pod)
	}
	session, err := c.getSession(ctx, c.name)
	if err != nil {
		return nil, err
	}
	if pod != nil && pod.UID == c.createdUID && pod.DeletionTimestamp == nil && hasFailed(pod) {
		return nil, errors.Join(newStartError(describeFailure(pod)), c.removePod(ctx, session, pod))
	}
	if pod != nil && (!session.ownsPod(pod) || hasExited(pod) || pod.DeletionTimestamp != nil) {
		reportProgress(ctx, "waiting for the previous pod to stop")
		if err := c.removePod(ctx, session, pod); err != nil {
			return nil, err
		}
		pod = nil
	}
	if pod == nil {
		pod, err = c.createPod(ctx, session)
		if err != nil {
			return nil, err
		}
	}
	stream, err := c.connectToStartingPod(ctx, session, pod)
	// An interrupted client leaves a pod to the client that created it.
	if err == nil || errors.Is(err, errPodChanged) || (ctx.Err() != nil && pod.UID != c.createdUID) {
		return stream, err
	}
	return nil, errors.Join(err, c.removeUnstartedPod(context.WithoutCancel(ctx), session, pod))
}

// connectToRunningPod retries, because the pod's status lags behind a supervisor that has exited.
func (c *connector) connectToRunningPod(ctx context.Context, pod *corev1.Pod) (io.ReadWriteCloser, error) {
	stream, err := c.openStream(ctx, pod.Name)
	if err == nil {
		return stream, nil
	}
	if ctx.Err() != nil || c.execTimer.hasExceeded(getExecTimeout(err)) {
		return nil, fmt.Errorf("connect to the pod %s: %w", pod.Name, err)
	}
	reportProgress(ctx, "connecting: "+err.Error())
	if _, _, err := c.waitForPodChange(ctx, pod, retryInterval); err != nil {
		return nil, err
	}
	return nil, errPodChanged
}

func getExecTimeout(err error) time.Duration {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return quotaTimeout
	}
	return outageTimeout
}

func (c *connector) createPod(ctx context.Context, session *storedSession) (*corev1.Pod, error) {
	reportProgress(ctx, "creating the pod")
	if err := c.checkClaim(ctx, session); err != nil {
		return nil, err
	}
	admin, err := c.GetAdminConfig(ctx)
	if err != nil {
		return nil, err
	}
	pod, err := BuildPod(session.Spec, admin)
	if err != nil {
		return nil, err
	}
	pod.OwnerReferences = session.buildOwnerReferences()
	// The new pod will overwrite the budget's record of when the previous one ended.
	if _, err := c.recordUsage(ctx, session, observation{}); err != nil {
		return nil, err
	}
	pod, err = c.pods.create(ctx, pod)
	switch {
	case err == nil:
		c.createdUID = pod.UID
		c.execTimer = failureTimer{}
		c.admissionTimer = failureTimer{}
		return pod, nil
	case apierrors.IsAlreadyExists(err):
		return nil, errPodChanged
	case apierrors.IsForbidden(err) && !c.admissionTimer.hasExceeded(quotaTimeout):
		// Admission precedes the check of the name, so the quota may be held by another client's pod for this session.
		reportProgress(ctx, err.Error())
		return nil, cmp.Or(sleep(ctx, retryInterval), errPodChanged)
	}
	return nil, fmt.Errorf("the cluster refused the session's pod: %w", err)
}

// checkClaim does not replace a missing claim, which would present an empty volume as the session's.
func (c *connector) checkClaim(ctx context.Context, session *storedSession) error {
	claimName := formatUniqueName(session.Name, session.ID)
	claim, err := c.claims.find(ctx, claimName)
	if err != nil || (claim != nil && claim.DeletionTimestamp == nil) {
		return err
	}
	return &textutil.HintError{
		Err:  fmt.Errorf("the session's volume claim %s does not exist or is being deleted", claimName),
		Hint: "run: sluice cloud delete " + session.Name,
	}
}

func (c *connector) connectToStartingPod(
	ctx context.Context, session *storedSession, pod *corev1.Pod,
) (io.ReadWriteCloser, error) {
	if _, err := c.recordUsage(ctx, session, observation{}); err != nil {
		return nil, err
	}
	monitor := &startMonitor{backend: c.Backend, session: session, lastEventTime: time.Now()}
	execInterval := minExecInterval
	for {
		timeout := maxWatchTime
		// The kubelet reports a running container up to a second late, so the stream is tried before that.
		if isRunning(pod) || isAboutToRun(pod) {
			if stream, err := c.openStream(ctx, pod.Name); err == nil {
				// The run is already recorded, and any later command adds what this call would.
				_, _ = c.recordUsage(ctx, session, observation{connectedUID: pod.UID})
				return stream, nil
			}
			timeout = execInterval
			execInterval = min(execInterval*5/4, maxWatchTime)
		}
		if isRunning(pod) {
			return nil, errPodChanged
		}
		if err := monitor.checkDelay(ctx, pod); err != nil {
			return nil, err
		}
		current, isGone, err := c.waitForPodChange(ctx, pod, timeout)
		pod = current
		switch {
		case err != nil:
			return nil, err
		case isGone || pod.DeletionTimestamp != nil || hasExited(pod):
			return nil, errPodChanged
		}
	}
}

func newStartError(reason string) error { return fmt.Errorf("the session cannot start: %s", reason) }

// removeUnstartedPod spares a pod that has started meanwhile, because another client may be using it.
func (c *connector) removeUnstartedPod(ctx context.Context, session *storedSession, pod *corev1.Pod) error {
	current, err := c.pods.find(ctx, pod.Name)
	if current == nil || current.UID != pod.UID || isRunning(current) {
		return err
	}
	return c.removePod(ctx, session, current)
}

// startMonitor reports why a pod is pending, and decides when to give up.
type startMonitor struct {
	backend       *Backend
	session       *storedSession
	events        []corev1.Event
	lastEventTime time.Time
	cause         delayCause
	causeTimer    failureTimer
	totalTimer    failureTimer
}

func (m *startMonitor) checkDelay(ctx context.Context, pod *corev1.Pod) error {
	if time.Since(m.lastEventTime) >= maxWatchTime {
		m.events = m.listEvents(ctx, pod)
		m.lastEventTime = time.Now()
	}
	current := describeDelay(pod, m.events)
	reportProgress(ctx, current.text)
	if current.cause != m.cause {
		m.cause = current.cause
		m.causeTimer = failureTimer{}
	}
	if m.causeTimer.hasExceeded(delayTimeouts[current.cause]) || m.totalTimer.hasExceeded(startTimeout) {
		return newStartError(current.text)
	}
	return nil
}

// listEvents ignores errors, because events only add detail to the pod's status.
func (m *startMonitor) listEvents(ctx context.Context, pod *corev1.Pod) []corev1.Event {
	selectors := []string{"involvedObject.uid=" + string(pod.UID)}
	if pod.Spec.NodeName == "" {
		selectors = append(selectors, "involvedObject.name="+formatUniqueName(m.session.Name, m.session.ID))
	}
	var events []corev1.Event
	for _, selector := range selectors {
		items, _ := m.backend.events.list(ctx, metav1.ListOptions{FieldSelector: selector})
		events = append(events, items...)
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events
}
