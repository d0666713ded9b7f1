// Package kube is the [cloud.Backend] for Kubernetes. It needs no server, custom resource or controller.
//
// A session is a ConfigMap that owns a volume claim, a disruption budget and, while it is active, a pod. The pod's
// name depends only on the session's, so the API server admits one at a time. A second ConfigMap, which outlives the
// session, records its usage. No object contains a secret.
//
// The cluster's RBAC and admission policy, not this package, limit what a user can do. It is not a supported API.
package kube

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sluice/sluice/launcher/cloud"
)

// Config selects a cluster and a namespace from the user's kubeconfig.
type Config struct {
	// Context is required: the current context is never used.
	Context string
	// Namespace defaults to the context's.
	Namespace string
}

// Backend keeps sessions in one namespace.
type Backend struct {
	restConfig *rest.Config
	namespace  string

	configMaps collection[corev1.ConfigMap]
	pods       collection[corev1.Pod]
	claims     collection[corev1.PersistentVolumeClaim]
	events     collection[corev1.Event]
	budgets    collection[policyv1.PodDisruptionBudget]
}

var _ cloud.Backend = (*Backend)(nil)

// New reads the kubeconfig files that kubectl would. It sends no request.
func New(config Config) (*Backend, error) {
	if config.Context == "" {
		return nil, errors.New("cloud.context names no kubeconfig context")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil // they write files
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if kubeconfig.Contexts[config.Context] == nil {
		return nil, fmt.Errorf("the kubeconfig has no context %q, which cloud.context names", config.Context)
	}
	// Unlike the deferred loader, this one never falls back to the service account of a surrounding pod.
	overrides := &clientcmd.ConfigOverrides{}
	overrides.Context.Namespace = config.Namespace
	loader := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, config.Context, overrides, rules)
	restConfig, err := loader.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig context %q: %w", config.Context, err)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig context %q: %w", config.Context, err)
	}
	return newBackend(restConfig, namespace)
}

func newBackend(restConfig *rest.Config, namespace string) (*Backend, error) {
	if problems := rest.IsValidPathSegmentName(namespace); len(problems) > 0 {
		return nil, fmt.Errorf("the namespace %q %s", namespace, problems[0])
	}
	restConfig.UserAgent = "sluice-cloud"
	restConfig.QPS = -1 // the server's priority and fairness limits apply
	restConfig.WarningHandler = rest.NoWarnings{}
	client, err := newRESTClient(restConfig)
	if err != nil {
		return nil, err
	}
	corePath := "/api/v1/namespaces/" + namespace
	policyPath := "/apis/policy/v1/namespaces/" + namespace
	return &Backend{
		restConfig: restConfig,
		namespace:  namespace,
		configMaps: collection[corev1.ConfigMap]{client, corePath + "/configmaps"},
		pods:       collection[corev1.Pod]{client, corePath + "/pods"},
		claims:     collection[corev1.PersistentVolumeClaim]{client, corePath + "/persistentvolumeclaims"},
		events:     collection[corev1.Event]{client, corePath + "/events"},
		budgets:    collection[policyv1.PodDisruptionBudget]{client, policyPath + "/poddisruptionbudgets"},
	}, nil
}

// RESTConfig returns a copy of the cluster's address and the user's credentials.
func (b *Backend) RESTConfig() *rest.Config { return rest.CopyConfig(b.restConfig) }

// Namespace returns the namespace of the sessions.
func (b *Backend) Namespace() string { return b.namespace }

// GetAdminConfig reads the administrator's ConfigMap.
func (b *Backend) GetAdminConfig(ctx context.Context) (AdminConfig, error) {
	configMap, err := b.configMaps.find(ctx, AdminConfigName)
	if err != nil {
		return AdminConfig{}, err
	}
	if configMap == nil {
		return AdminConfig{}, newMissingSetupError(b.namespace)
	}
	return ParseAdminConfig(configMap.Data)
}
