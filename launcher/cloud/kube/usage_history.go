package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/launcher/cloud"
)

// usageHistory is the document of a usage record.
type usageHistory struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	Created      time.Time `json:"created"`
	Deleted      time.Time `json:"deleted,omitzero"`
	MemoryBytes  int64     `json:"memoryBytes"`
	StorageBytes int64     `json:"storageBytes"`
	Runs         []podRun  `json:"runs"`
}

// podRun is the time for which a node held one pod, by the cluster's clocks.
type podRun struct {
	PodUID types.UID `json:"pod"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
	// IsPending is set until the supervisor is known to have started. A pending run is not counted.
	IsPending bool `json:"pending,omitempty"`
}

func (h *usageHistory) findRun(uid types.UID) *podRun {
	index := slices.IndexFunc(h.Runs, func(run podRun) bool { return run.PodUID == uid })
	if index < 0 {
		return nil
	}
	return &h.Runs[index]
}

// applyPod adds what the status of pod shows. It does not change a run that has ended.
func (h *usageHistory) applyPod(pod *corev1.Pod) {
	if h.findRun(pod.UID) == nil {
		h.Runs = append(h.Runs, podRun{PodUID: pod.UID, Start: pod.CreationTimestamp.UTC(), IsPending: true})
	}
	run := h.findRun(pod.UID)
	if !run.End.IsZero() {
		return
	}
	if pod.Status.StartTime != nil {
		run.Start = pod.Status.StartTime.UTC()
	}
	state := getContainerState(pod, SessionContainer)
	if state.Running != nil {
		run.IsPending = false
	}
	// A container that never started, or that the kubelet has lost, has null times or those of the Unix epoch.
	if exit := state.Terminated; exit != nil && exit.StartedAt.Unix() > 0 && exit.FinishedAt.Unix() > 0 {
		run.IsPending = false
		run.End = getLaterTime(run.Start, exit.FinishedAt.UTC())
	}
}

// hasLostRuns reports whether a pod other than liveUID has ended without a status that says when.
func (h *usageHistory) hasLostRuns(liveUID types.UID) bool {
	return slices.ContainsFunc(h.Runs, func(run podRun) bool { return run.isLost(liveUID) })
}

func (r *podRun) isLost(liveUID types.UID) bool { return r.End.IsZero() && r.PodUID != liveUID }

// closeLostRuns ends the runs of [usageHistory.hasLostRuns] at the time that budget has, or else now.
// It removes those that never started. budget may be nil.
func (h *usageHistory) closeLostRuns(liveUID types.UID, budget *policyv1.PodDisruptionBudget, now time.Time) {
	var condition *metav1.Condition
	if budget != nil {
		condition = meta.FindStatusCondition(budget.Status.Conditions, policyv1.DisruptionAllowedCondition)
	}
	for index := range h.Runs {
		run := &h.Runs[index]
		if !run.isLost(liveUID) {
			continue
		}
		end := now
		if condition != nil && condition.Status == metav1.ConditionFalse {
			end = condition.LastTransitionTime.UTC()
		}
		if condition != nil && end.After(run.Start) { // the pod has been ready
			run.IsPending = false
		}
		run.End = getLaterTime(run.Start, end)
	}
	h.Runs = slices.DeleteFunc(h.Runs, func(run podRun) bool { return run.IsPending && !run.End.IsZero() })
}

func (h *usageHistory) markDeleted(now time.Time) {
	if !h.Deleted.IsZero() {
		return
	}
	h.Deleted = getLaterTime(h.Created, now)
	for _, run := range h.Runs {
		h.Deleted = getLaterTime(h.Deleted, run.End)
	}
}

// toUsageRecord removes the overlaps that the different clocks of two nodes can cause.
func (h *usageHistory) toUsageRecord() cloud.UsageRecord {
	record := cloud.UsageRecord{Name: h.Name, Created: h.Created, Deleted: h.Deleted, StorageBytes: h.StorageBytes}
	previousEnd := h.Created
	for _, run := range h.Runs {
		if run.IsPending {
			continue
		}
		interval := cloud.Interval{Start: getLaterTime(run.Start, previousEnd), MemoryBytes: h.MemoryBytes}
		if !run.End.IsZero() {
			interval.End = getLaterTime(interval.Start, run.End)
			previousEnd = interval.End
		}
		record.Intervals = append(record.Intervals, interval)
	}
	return record
}

func getLaterTime(first, second time.Time) time.Time {
	if second.After(first) {
		return second
	}
	return first
}
