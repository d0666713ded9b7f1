package kube

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/pod"
)

var (
	testAdmin = AdminConfig{ManagedSettings: "{}", SluiceImage: "sluice:1"}
	testSpec  = cloud.Spec{ID: "id1", Name: "work", Project: "project", IdleTimeout: time.Minute}
)

type fakeObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     json.RawMessage   `json:"data,omitempty"`
	Spec     json.RawMessage   `json:"spec,omitempty"`
	Status   *corev1.PodStatus `json:"status,omitempty"`
}

// fakeCluster is an API server with optimistic concurrency and an exec endpoint that echoes. Its watches end at once.
type fakeCluster struct {
	mu               sync.Mutex
	objects          map[string]fakeObject // by resource and name
	version          int
	requestCount     int
	podCreationCount int
	newPodStatus     corev1.PodStatus
	// intercept may replace the response to a request, after which the request has no effect.
	intercept func(*http.Request) *apierrors.StatusError
}

func newRunningStatus() corev1.PodStatus {
	return newStatus(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
}

func newStatus(phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	container := corev1.ContainerStatus{Name: SessionContainer, Image: "user:1", State: state}
	return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{container}}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startFakeCluster returns a cluster in which testSpec has been created.
func startFakeCluster(t *testing.T) (*fakeCluster, *Backend) {
	cluster := &fakeCluster{objects: map[string]fakeObject{}, newPodStatus: newRunningStatus()}
	server := httptest.NewServer(cluster)
	t.Cleanup(server.Close)
	backend, err := newBackend(&rest.Config{Host: server.URL}, "user")
	requireNoError(t, err)
	admin := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: AdminConfigName}, Data: testAdmin.Data()}
	_, err = backend.configMaps.create(t.Context(), admin)
	requireNoError(t, err)
	requireNoError(t, backend.Create(t.Context(), testSpec))
	return cluster, backend
}

func (c *fakeCluster) runLocked(operation func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	operation()
}

func (c *fakeCluster) countObjects(resource string) (count int) {
	c.runLocked(func() { count = len(c.listObjects(resource, "")) })
	return count
}

func (c *fakeCluster) listObjects(resource, labelSelector string) (items []fakeObject) {
	selector, _ := labels.Parse(labelSelector)
	for key, object := range c.objects {
		if path.Dir(key) == resource && selector.Matches(labels.Set(object.Metadata.Labels)) {
			items = append(items, object)
		}
	}
	return items
}

func (c *fakeCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.runLocked(func() { c.requestCount++ })
	if strings.HasSuffix(r.URL.Path, "/exec") {
		serveEcho(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, key, isNamespaced := strings.Cut(r.URL.Path, "/namespaces/user/")
	if !isNamespaced || r.URL.Query().Has("watch") {
		return
	}
	var statusErr *apierrors.StatusError
	c.runLocked(func() { statusErr = c.handleRequest(json.NewEncoder(w), r, key) })
	if statusErr != nil {
		status := statusErr.ErrStatus
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(status.Code))
		_ = json.NewEncoder(w).Encode(status)
	}
}

func (c *fakeCluster) handleRequest(response *json.Encoder, r *http.Request, key string) *apierrors.StatusError {
	if c.intercept != nil {
		if err := c.intercept(r); err != nil {
			return err
		}
	}
	var body struct {
		fakeObject
		Preconditions struct{ UID types.UID }
	}
	_ = json.NewDecoder(r.Body).Decode(&body)
	if r.Method == http.MethodPost {
		key += "/" + body.Metadata.Name
	}
	resource, name, hasName := strings.Cut(key, "/")
	if !hasName {
		items := c.listObjects(resource, r.URL.Query().Get("labelSelector"))
		_ = response.Encode(map[string][]fakeObject{"items": items})
		return nil
	}
	groupResource := schema.GroupResource{Resource: resource}
	object, exists := c.objects[key]
	switch {
	case r.Method == http.MethodPost && exists:
		return apierrors.NewAlreadyExists(groupResource, name)
	case r.Method != http.MethodPost && !exists:
		return apierrors.NewNotFound(groupResource, name)
	case r.Method == http.MethodPut && body.Metadata.ResourceVersion != object.Metadata.ResourceVersion,
		body.Preconditions.UID != "" && body.Preconditions.UID != object.Metadata.UID:
		return apierrors.NewConflict(groupResource, name, io.EOF)
	case r.Method == http.MethodDelete:
		delete(c.objects, key)
	case r.Method != http.MethodGet:
		object = c.storeObject(key, body.fakeObject)
	}
	_ = response.Encode(object)
	return nil
}

func (c *fakeCluster) storeObject(key string, object fakeObject) fakeObject {
	c.version++
	object.Metadata.ResourceVersion = strconv.Itoa(c.version)
	if object.Metadata.UID == "" {
		object.Metadata.UID = types.UID(fmt.Sprint("uid", c.version))
		object.Metadata.CreationTimestamp = metav1.Now()
	}
	object.Status = nil
	if path.Dir(key) == "pods" {
		c.podCreationCount++
		object.Status = new(c.newPodStatus)
	}
	c.objects[key] = object
	return object
}

func serveEcho(w http.ResponseWriter, r *http.Request) {
	channelTypes := []wsstream.ChannelType{wsstream.ReadChannel, wsstream.WriteChannel}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		"v5.channel.k8s.io": {Binary: true, Channels: channelTypes},
	})
	_, channels, err := conn.Open(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	_, _ = channels[1].Write([]byte{pod.ReadyByte})
	_, _ = io.Copy(channels[1], channels[0])
}
