package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/pod"
)

// The labels of every object of a session.
const (
	NameLabel = "sluice.dev/session"
	IDLabel   = "sluice.dev/session-id"
)

// The containers of a pod.
const (
	PrepareContainer = "prepare"
	SessionContainer = "session"
)

const (
	helperProgram      = "sluice-cloud"
	cpuRequest         = "100m"
	gracePeriodSeconds = 30
)

// formatSessionName returns the name of a session's ConfigMap and pod.
func formatSessionName(name string) string { return "sluice-session-" + name }

// formatUniqueName returns the name of a session's claim and budget, which a later session with its name never gets.
func formatUniqueName(name, id string) string { return formatSessionName(name) + "-" + id }

func buildMetadata(objectName string, spec cloud.Spec) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: objectName, Labels: map[string]string{NameLabel: spec.Name, IDLabel: spec.ID}}
}

func applyDefaults(spec cloud.Spec, admin AdminConfig) (cloud.Spec, error) {
	var memoryErr, storageErr error
	spec.Image = cmp.Or(spec.Image, admin.DefaultImage, admin.SluiceImage)
	spec.MemoryBytes, memoryErr = selectSize(spec.MemoryBytes, admin.DefaultMemory, fallbackMemoryBytes)
	spec.StorageBytes, storageErr = selectSize(spec.StorageBytes, admin.DefaultStorage, fallbackStorageBytes)
	return spec, errors.Join(memoryErr, storageErr)
}

// BuildPod returns the least-privileged pod in which sluice can create its namespaces.
func BuildPod(spec cloud.Spec, admin AdminConfig) (*corev1.Pod, error) {
	spec, err := applyDefaults(spec, admin)
	if err != nil {
		return nil, err
	}
	sessionContainer, err := buildSessionContainer(spec, admin)
	if err != nil {
		return nil, err
	}
	result := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: buildMetadata(formatSessionName(spec.Name), spec),
		Spec: corev1.PodSpec{
			RestartPolicy:                 corev1.RestartPolicyNever, // the supervisor's exit frees the quota
			HostUsers:                     new(false),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(gracePeriodSeconds)),
			NodeSelector:                  map[string]string{corev1.LabelOSStable: "linux"},
			Volumes:                       buildVolumes(spec),
			InitContainers:                []corev1.Container{buildPrepareContainer(spec, admin)},
			Containers:                    []corev1.Container{sessionContainer},
		},
	}
	if runtimeClass := cmp.Or(spec.RuntimeClass, admin.RuntimeClass); runtimeClass != "" {
		result.Spec.RuntimeClassName = &runtimeClass
	}
	return result, nil
}

func buildVolumes(spec cloud.Spec) []corev1.Volume {
	home := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: formatUniqueName(spec.Name, spec.ID)}
	inMemory := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	admin := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: AdminConfigName}}
	return []corev1.Volume{
		{Name: "home", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: home}},
		{Name: "programs", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		{Name: "runtime", VolumeSource: corev1.VolumeSource{EmptyDir: inMemory}},
		{Name: "admin", VolumeSource: corev1.VolumeSource{ConfigMap: admin}},
	}
}

// buildPrepareContainer runs as root of the pod's user namespace, because not every volume type supports fsGroup.
func buildPrepareContainer(spec cloud.Spec, admin AdminConfig) corev1.Container {
	return corev1.Container{
		Name:                     PrepareContainer,
		Image:                    admin.SluiceImage,
		Command:                  []string{helperProgram, pod.PrepareCommand},
		Resources:                buildResources(spec),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []corev1.VolumeMount{
			{Name: "home", MountPath: pod.HomeDir},
			{Name: "programs", MountPath: pod.ProgramDir},
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                new(int64(0)),
			RunAsGroup:               new(int64(0)),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"CHOWN"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

func buildSessionContainer(spec cloud.Spec, admin AdminConfig) (corev1.Container, error) {
	specArgument, err := encodeSpecArgument(spec)
	// RuntimeDefault denies the system calls that create namespaces and mounts.
	seccompProfile := &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeUnconfined}
	if admin.SeccompProfile != "" {
		seccompProfile.Type = corev1.SeccompProfileTypeLocalhost
		seccompProfile.LocalhostProfile = &admin.SeccompProfile
	}
	return corev1.Container{
		Name:                     SessionContainer,
		Image:                    spec.Image,
		Command:                  []string{path.Join(pod.ProgramDir, helperProgram), pod.ServeCommand, specArgument},
		Env:                      []corev1.EnvVar{{Name: "HOME", Value: pod.HomeDir}},
		Resources:                buildResources(spec),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		VolumeMounts: []corev1.VolumeMount{
			{Name: "home", MountPath: pod.HomeDir},
			{Name: "programs", MountPath: pod.ProgramDir, ReadOnly: true},
			{Name: "runtime", MountPath: pod.RuntimeDir},
			// A mount of the whole ConfigMap is a directory of mode 0777, which sluice rejects.
			{Name: "admin", MountPath: pod.ManagedSettingsFile, SubPath: ManagedSettingsKey, ReadOnly: true},
		},
		SecurityContext: &corev1.SecurityContext{
			RunAsUser:                new(int64(pod.UserID)),
			RunAsGroup:               new(int64(pod.UserID)),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			ProcMount:                new(corev1.UnmaskedProcMount), // the kernel requires it for a new proc mount
			// The default AppArmor profile of a container runtime denies every mount.
			AppArmorProfile: &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined},
			SeccompProfile:  seccompProfile,
		},
	}, err
}

// encodeSpecArgument escapes dollar signs in JSON, because the kubelet expands $(NAME) and $$ in a command.
func encodeSpecArgument(spec cloud.Spec) (string, error) {
	encoded, err := json.Marshal(spec)
	return strings.ReplaceAll(string(encoded), "$", `\u0024`), err
}

func buildResources(spec cloud.Spec) corev1.ResourceRequirements {
	memory := *resource.NewQuantity(spec.MemoryBytes, resource.BinarySI)
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpuRequest), corev1.ResourceMemory: memory},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: memory},
	}
}

// BuildClaim returns the claim of the session's volume.
func BuildClaim(spec cloud.Spec, admin AdminConfig) (*corev1.PersistentVolumeClaim, error) {
	spec, err := applyDefaults(spec, admin)
	if err != nil {
		return nil, err
	}
	size := *resource.NewQuantity(spec.StorageBytes, resource.BinarySI)
	claim := &corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: buildMetadata(formatUniqueName(spec.Name, spec.ID), spec),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		},
	}
	if admin.StorageClass != "" {
		claim.Spec.StorageClassName = &admin.StorageClass
	}
	return claim, nil
}

// BuildDisruptionBudget returns a budget that allows every eviction. Its purpose is its status, in which the cluster
// records when the session last ceased to have a ready pod. That time remains after the pod's deletion. A finalizer
// would preserve it too, but would block the draining of a node until the user's next command.
func BuildDisruptionBudget(spec cloud.Spec) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "PodDisruptionBudget"},
		ObjectMeta: buildMetadata(formatUniqueName(spec.Name, spec.ID), spec),
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable:               new(intstr.FromInt32(0)),
			Selector:                   &metav1.LabelSelector{MatchLabels: buildMetadata("", spec).Labels},
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}
