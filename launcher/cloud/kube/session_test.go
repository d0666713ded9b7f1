package kube

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/launcher/cloud"
)

func connectAndEcho(t *testing.T, backend *Backend) error {
	stream, err := backend.Connect(t.Context(), testSpec.Name, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	if _, err := io.WriteString(stream, "text"); err != nil {
		return err
	}
	reply := make([]byte, 4)
	_, err = io.ReadFull(stream, reply)
	if string(reply) != "text" {
		t.Errorf("reply = %q, expected text", reply)
	}
	return err
}

func requireState(t *testing.T, backend *Backend, expected cloud.State) {
	t.Helper()
	sessions, err := backend.List(t.Context())
	if err != nil || len(sessions) != 1 || sessions[0].State != expected {
		t.Fatalf("List() = %+v, %v; expected one session that is %s", sessions, err, expected)
	}
}

func requireErrorText(t *testing.T, err error, expected string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), expected) {
		t.Fatalf("error = %v, expected one with %q", err, expected)
	}
}

func TestLifeCycle(t *testing.T) {
	cluster, backend := startFakeCluster(t)
	for range 2 {
		requireState(t, backend, cloud.Stopped)
		requireNoError(t, connectAndEcho(t, backend))
		requireState(t, backend, cloud.Active)
		requireNoError(t, backend.Stop(t.Context(), testSpec.Name))
	}
	requireNoError(t, backend.Delete(t.Context(), testSpec.Name))
	if _, err := backend.Get(t.Context(), testSpec.Name); !errors.Is(err, cloud.ErrNotFound) {
		t.Errorf("Get() after Delete() = %v", err)
	}
	if cluster.countObjects("persistentvolumeclaims") != 0 {
		t.Error("the claim remains")
	}
	records, err := backend.ListUsage(t.Context())
	if err != nil || len(records) != 1 || records[0].Deleted.IsZero() || len(records[0].Intervals) != 2 {
		t.Errorf("ListUsage() = %+v, %v; expected a deleted session with 2 intervals", records, err)
	}
}

func TestCreateDistinguishesRetryFromOtherSession(t *testing.T) {
	_, backend := startFakeCluster(t)
	requireNoError(t, backend.Create(t.Context(), testSpec))
	if err := backend.Create(t.Context(), cloud.Spec{ID: "id2", Name: testSpec.Name}); !errors.Is(err, cloud.ErrExists) {
		t.Errorf("Create() = %v, expected ErrExists", err)
	}
}

func TestConcurrentClientsShareOnePod(t *testing.T) {
	cluster, backend := startFakeCluster(t)
	exited := newStatus(corev1.PodRunning, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}})
	for expectedCount := 1; expectedCount <= 3; expectedCount++ {
		var clients errgroup.Group
		for range 8 {
			clients.Go(func() error { return connectAndEcho(t, backend) })
		}
		requireNoError(t, clients.Wait())
		cluster.runLocked(func() {
			if cluster.podCreationCount != expectedCount {
				t.Errorf("%d pods were created, expected %d", cluster.podCreationCount, expectedCount)
			}
			*cluster.objects["pods/sluice-session-work"].Status = exited
		})
	}
}

func TestActiveSessionNeedsTwoRequests(t *testing.T) {
	cluster, backend := startFakeCluster(t)
	requireNoError(t, connectAndEcho(t, backend))
	cluster.runLocked(func() { cluster.requestCount = 0 })
	requireNoError(t, connectAndEcho(t, backend))
	cluster.runLocked(func() {
		if cluster.requestCount != 2 {
			t.Errorf("requestCount = %d", cluster.requestCount)
		}
	})
}

func TestFailedStartRemovesPod(t *testing.T) {
	for reason, state := range map[string]corev1.ContainerState{
		"image user:1: InvalidImageName": {Waiting: &corev1.ContainerStateWaiting{Reason: "InvalidImageName"}},
		"status 1: Error: no such file": {
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: "no such\nfile"},
		},
	} {
		cluster, backend := startFakeCluster(t)
		cluster.runLocked(func() { cluster.newPodStatus = newStatus(corev1.PodPending, state) })
		requireErrorText(t, connectAndEcho(t, backend), reason)
		records, err := backend.ListUsage(t.Context())
		if err != nil || len(records[0].Intervals) != 0 || cluster.countObjects("pods") != 0 {
			t.Errorf("%s: usage = %+v, %v; %d pods", reason, records, err, cluster.countObjects("pods"))
		}
	}
}

func TestRefusedClaimLeavesNoSession(t *testing.T) {
	cluster, backend := startFakeCluster(t)
	cluster.runLocked(func() {
		cluster.intercept = func(r *http.Request) *apierrors.StatusError {
			if !strings.HasSuffix(r.URL.Path, "/persistentvolumeclaims") {
				return nil
			}
			return apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "", errors.New("exceeded quota"))
		}
	})
	requireErrorText(t, backend.Create(t.Context(), cloud.Spec{ID: "id2", Name: "other"}), "exceeded quota")
	requireState(t, backend, cloud.Stopped)
}

func TestMissingClaimIsNotReplaced(t *testing.T) {
	_, backend := startFakeCluster(t)
	requireNoError(t, backend.claims.remove(t.Context(), "sluice-session-work-id1", ""))
	requireErrorText(t, connectAndEcho(t, backend), "volume claim sluice-session-work-id1 does not exist")
}

func TestOutageIsRetriedAndReported(t *testing.T) {
	cluster, backend := startFakeCluster(t)
	cluster.runLocked(func() {
		cluster.intercept = func(*http.Request) *apierrors.StatusError {
			cluster.intercept = nil
			return apierrors.NewServiceUnavailable("restarting")
		}
	})
	var texts []string
	stream, err := backend.Connect(t.Context(), testSpec.Name, func(text string) { texts = append(texts, text) })
	requireNoError(t, err)
	stream.Close()
	if texts[0] != "waiting for the API server: restarting" {
		t.Errorf("progress = %q", texts)
	}
}

func TestNewerRecordVersionIsRejected(t *testing.T) {
	record := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "record"},
		Data:       map[string]string{versionKey: "2", documentKey: "{}"},
	}
	_, err := decodeSession(record)
	requireErrorText(t, err, `format version "2"`)
}
