package main

import (
	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/kube"
)

func newKubernetesBackend(contextName, namespace string) (cloud.Backend, error) {
	return kube.New(kube.Config{Context: contextName, Namespace: namespace})
}
