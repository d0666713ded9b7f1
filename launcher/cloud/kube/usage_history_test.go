package kube

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func newTime(seconds int64) metav1.Time { return metav1.Unix(seconds, 0) }

func newBudget(status metav1.ConditionStatus, transitionSeconds int64) *policyv1.PodDisruptionBudget {
	condition := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: status, LastTransitionTime: newTime(transitionSeconds),
	}
	return &policyv1.PodDisruptionBudget{
		Status: policyv1.PodDisruptionBudgetStatus{Conditions: []metav1.Condition{condition}},
	}
}

func listIntervalBounds(history *usageHistory) (seconds []int64) {
	for _, interval := range history.toUsageRecord().Intervals {
		seconds = append(seconds, interval.Start.Unix(), interval.End.Unix())
	}
	return seconds
}

// Each pod starts at 100 s, and is found to be gone at 900 s.
func TestEndOfRun(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	exited := corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{StartedAt: newTime(101), FinishedAt: newTime(150)},
	}
	unknown := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "ContainerStatusUnknown"}}
	for name, test := range map[string]struct {
		states   []corev1.ContainerState
		budget   *policyv1.PodDisruptionBudget
		expected []int64
	}{
		"exit":               {[]corev1.ContainerState{running, exited}, newBudget("False", 160), []int64{100, 150}},
		"stale status":       {[]corev1.ContainerState{exited, running}, nil, []int64{100, 150}},
		"deleted pod":        {[]corev1.ContainerState{running}, newBudget("False", 160), []int64{100, 160}},
		"lost container":     {[]corev1.ContainerState{running, unknown}, newBudget("False", 160), []int64{100, 160}},
		"budget lags":        {[]corev1.ContainerState{running}, newBudget("True", 102), []int64{100, 900}},
		"no budget":          {[]corev1.ContainerState{running}, nil, []int64{100, 900}},
		"never started":      {[]corev1.ContainerState{{}}, newBudget("False", 90), nil},
		"started unobserved": {[]corev1.ContainerState{{}}, newBudget("False", 160), []int64{100, 160}},
	} {
		var history usageHistory
		for _, state := range test.states {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "pod"}, Status: newStatus(corev1.PodRunning, state)}
			pod.Status.StartTime = new(newTime(100))
			history.applyPod(pod)
		}
		history.closeLostRuns("", test.budget, time.Unix(900, 0))
		if actual := listIntervalBounds(&history); !slices.Equal(actual, test.expected) {
			t.Errorf("%s: bounds = %v, expected %v", name, actual, test.expected)
		}
	}
}

func TestClockSkewCausesNoOverlap(t *testing.T) {
	history := usageHistory{Runs: []podRun{
		{Start: time.Unix(100, 0), End: time.Unix(200, 0)},
		{Start: time.Unix(190, 0), End: time.Unix(300, 0)},
	}}
	history.markDeleted(time.Unix(250, 0))
	if actual := listIntervalBounds(&history); !slices.Equal(actual, []int64{100, 200, 200, 300}) {
		t.Errorf("bounds = %v", actual)
	}
	if history.Deleted.Unix() != 300 {
		t.Errorf("Deleted = %d, expected 300", history.Deleted.Unix())
	}
}
