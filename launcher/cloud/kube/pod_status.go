package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/policy/textutil"
)

// maxWatchTime is the period in which a waiting client checks its timeouts and the pod's events.
const maxWatchTime = 2 * time.Second

// waitForPodChange returns the next state of pod or, after timeout, its current one. If the pod is gone, that is its
// last known state.
func (b *Backend) waitForPodChange(
	ctx context.Context, pod *corev1.Pod, timeout time.Duration,
) (_ *corev1.Pod, isGone bool, _ error) {
	watchCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	watcher, err := b.pods.client.Get().AbsPath(b.pods.path).Param("watch", "true").
		Param("fieldSelector", "metadata.name="+pod.Name).Param("resourceVersion", pod.ResourceVersion).Watch(watchCtx)
	if err == nil {
		defer watcher.Stop()
		event := <-watcher.ResultChan()
		if changed, isPod := event.Object.(*corev1.Pod); isPod && changed.UID == pod.UID {
			return changed, event.Type == watch.Deleted, nil
		}
	}
	// The watch has timed out or failed, as after a restart of the API server.
	current, err := b.pods.find(ctx, pod.Name)
	if err != nil {
		return pod, false, err
	}
	if current == nil || current.UID != pod.UID {
		return pod, true, nil
	}
	if current.ResourceVersion == pod.ResourceVersion && watchCtx.Err() == nil {
		err = sleep(ctx, min(timeout, retryInterval))
	}
	return current, false, err
}

// hasExited does not rely on the phase, which the kubelet changes only after it has removed the pod's sandbox.
func hasExited(pod *corev1.Pod) bool {
	return hasFailed(pod) || pod.Status.Phase == corev1.PodSucceeded ||
		getContainerState(pod, SessionContainer).Terminated != nil
}

func hasFailed(pod *corev1.Pod) bool {
	exit := getContainerState(pod, SessionContainer).Terminated
	return pod.Status.Phase == corev1.PodFailed || (exit != nil && exit.ExitCode != 0)
}

func getContainerState(pod *corev1.Pod, name string) corev1.ContainerState {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == name {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func isRunning(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil && !hasExited(pod) &&
		getContainerState(pod, SessionContainer).Running != nil
}

// isAboutToRun reports whether the kubelet's next step is to start the session's container.
func isAboutToRun(pod *corev1.Pod) bool {
	prepared := getContainerState(pod, PrepareContainer).Terminated
	waiting := getContainerState(pod, SessionContainer).Waiting
	return prepared != nil && prepared.ExitCode == 0 && waiting != nil && waiting.Reason == "PodInitializing"
}

func describePod(pod *corev1.Pod) (_ cloud.State, detail string) {
	switch {
	case hasFailed(pod):
		return cloud.Stopped, describeFailure(pod)
	case hasExited(pod):
		return cloud.Stopped, ""
	case pod.DeletionTimestamp != nil:
		return cloud.Active, "stopping"
	case pod.Status.Phase == corev1.PodPending:
		return cloud.Active, describeDelay(pod, nil).text
	}
	return cloud.Active, ""
}

func describeFailure(pod *corev1.Pod) string {
	if pod.Status.Reason != "" { // an eviction, or the kubelet's refusal
		return joinReason(pod.Status.Reason, pod.Status.Message)
	}
	for _, name := range []string{PrepareContainer, SessionContainer} {
		if exit := getContainerState(pod, name).Terminated; exit != nil && exit.ExitCode != 0 {
			return fmt.Sprintf("the container %s exited with status %d: %s",
				name, exit.ExitCode, joinReason(exit.Reason, exit.Message))
		}
	}
	return cmp.Or(pod.Status.Message, "the pod failed")
}

// joinReason returns one line without control characters: a container chooses its termination message.
func joinReason(reason, message string) string {
	if message == "" {
		return reason
	}
	return textutil.Printable(reason + ": " + strings.Join(strings.Fields(message), " "))
}

// delayCause is why a pod is not running yet.
type delayCause int

const (
	normalStart delayCause = iota
	invalidContainer
	failedImagePull
	unschedulable
	warningEvent
)

// delayTimeouts has how long each cause may last before the start fails.
var delayTimeouts = map[delayCause]time.Duration{
	normalStart:      startTimeout,
	invalidContainer: 0,
	failedImagePull:  15 * time.Second, // the kubelet tries again after 10 s
	unschedulable:    time.Minute,
	warningEvent:     2 * time.Minute, // a volume may have to be detached from another node
}

type delay struct {
	cause delayCause
	text  string
}

// describeDelay takes the events of a pending pod and of its claim, oldest first.
func describeDelay(pod *corev1.Pod, events []corev1.Event) delay {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		if waiting == nil {
			continue
		}
		text := "image " + status.Image + ": " + joinReason(waiting.Reason, waiting.Message)
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError":
			return delay{failedImagePull, text}
		case "InvalidImageName", "ErrImageNeverPull", "SignatureValidationFailed":
			return delay{invalidContainer, text}
		case "CreateContainerConfigError", "CreateContainerError":
			return delay{warningEvent, text}
		}
	}
	if pod.Spec.NodeName == "" {
		return describeSchedulingDelay(pod, events)
	}
	for _, event := range slices.Backward(events) {
		if event.InvolvedObject.UID != pod.UID || event.Reason == "FailedScheduling" || event.Reason == "Scheduled" {
			continue
		}
		if event.Type == corev1.EventTypeWarning {
			return delay{warningEvent, joinReason(event.Reason, event.Message)}
		}
		return delay{normalStart, joinReason(event.Reason, event.Message)}
	}
	return delay{normalStart, "starting on the node " + pod.Spec.NodeName}
}

func describeSchedulingDelay(pod *corev1.Pod, events []corev1.Event) delay {
	result := delay{normalStart, "waiting for a node"}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			result = delay{unschedulable, joinReason(condition.Reason, condition.Message)}
		}
	}
	for _, event := range slices.Backward(events) {
		if event.Reason == "TriggeredScaleUp" || event.Reason == "Nominated" { // an autoscaler is adding a node
			return delay{normalStart, joinReason(event.Reason, event.Message)}
		}
		if event.InvolvedObject.UID != pod.UID && (event.Type == corev1.EventTypeWarning || event.Reason == "FailedBinding") {
			return delay{unschedulable, result.text + "; volume: " + joinReason(event.Reason, event.Message)}
		}
	}
	return result
}
