package kube

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/launcher/cloud"
)

func TestNewUsesOnlyNamedContext(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	requireNoError(t, os.WriteFile(kubeconfig, []byte("\ufeff# saved on Windows\r\n"+
		"current-context: production\r\n"+
		"clusters: [{name: a, cluster: {server: 'https://a.test'}}, {name: b, cluster: {server: 'https://b.test'}}]\r\n"+
		"contexts: [{name: production, context: {cluster: a}}, {name: sessions, context: {cluster: b, namespace: own}}]\r\n",
	), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	for namespace, expected := range map[string]string{"": "own", "other": "other"} {
		backend, err := New(Config{Context: "sessions", Namespace: namespace})
		requireNoError(t, err)
		if backend.Namespace() != expected || backend.RESTConfig().Host != "https://b.test" {
			t.Errorf("namespace = %s, host = %s", backend.Namespace(), backend.RESTConfig().Host)
		}
	}
	for _, config := range []Config{{}, {Context: "missing"}, {Context: "sessions", Namespace: "../other"}} {
		if _, err := New(config); err == nil {
			t.Errorf("New(%+v) succeeded", config)
		}
	}
}

func TestParseAdminConfig(t *testing.T) {
	data := testAdmin.Data()
	data["sluiceImage"] = " sluice:1\n"
	if actual, err := ParseAdminConfig(data); err != nil || actual != testAdmin {
		t.Errorf("ParseAdminConfig() = %+v, %v", actual, err)
	}
	data["defaultMemory"] = "2 GB"
	_, err := ParseAdminConfig(data)
	requireErrorText(t, err, `"2 GB"`)
	delete(data, ManagedSettingsKey)
	_, err = ParseAdminConfig(data)
	requireErrorText(t, err, ManagedSettingsKey)
}

func TestBuildPod(t *testing.T) {
	admin := AdminConfig{SluiceImage: "sluice:1", DefaultMemory: "1Gi", SeccompProfile: "sluice.json", RuntimeClass: "vm"}
	pod, err := BuildPod(cloud.Spec{ID: "id", Name: "work", Project: "$(HOME)$$", Image: "user:1"}, admin)
	requireNoError(t, err)
	container := pod.Spec.Containers[0]
	if *pod.Spec.HostUsers || *pod.Spec.AutomountServiceAccountToken || *pod.Spec.EnableServiceLinks {
		t.Error("the pod has the node's users, a token or service links")
	}
	if container.Image != "user:1" || pod.Spec.InitContainers[0].Image != "sluice:1" ||
		container.Resources.Limits.Memory().Value() != 1<<30 || *pod.Spec.RuntimeClassName != "vm" ||
		*container.SecurityContext.SeccompProfile.LocalhostProfile != "sluice.json" {
		t.Errorf("the pod does not follow the spec and the administrator's defaults: %+v", pod.Spec)
	}
	var spec cloud.Spec
	requireNoError(t, json.Unmarshal([]byte(container.Command[2]), &spec))
	if strings.Contains(container.Command[2], "$") || spec.Project != "$(HOME)$$" {
		t.Errorf("the kubelet would change the argument %s", container.Command[2])
	}
}

func TestDescribeDelay(t *testing.T) {
	unscheduled := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "no memory"},
	}}}
	scheduled := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node1"}}
	mountFailure := corev1.Event{Type: corev1.EventTypeWarning, Reason: "FailedMount"}
	claimFailure := corev1.Event{Type: corev1.EventTypeWarning, Reason: "ProvisioningFailed"}
	claimFailure.InvolvedObject.UID = "claim"
	for _, test := range []struct {
		pod      *corev1.Pod
		events   []corev1.Event
		expected delay
	}{
		{unscheduled, nil, delay{unschedulable, "Unschedulable: no memory"}},
		{unscheduled, []corev1.Event{{Reason: "TriggeredScaleUp"}}, delay{normalStart, "TriggeredScaleUp"}},
		{unscheduled, []corev1.Event{claimFailure}, delay{unschedulable, "Unschedulable: no memory; volume: ProvisioningFailed"}},
		{scheduled, []corev1.Event{mountFailure}, delay{warningEvent, "FailedMount"}},
		{scheduled, []corev1.Event{mountFailure, {Reason: "Pulling"}}, delay{normalStart, "Pulling"}},
	} {
		if actual := describeDelay(test.pod, test.events); actual != test.expected {
			t.Errorf("describeDelay() = %+v, expected %+v", actual, test.expected)
		}
	}
}
