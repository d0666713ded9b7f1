package manifests

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxDeletedSessions bounds the usage records that a user keeps, each in a ConfigMap.
const maxDeletedSessions = 1000

// Quota limits all sessions of one user together.
type Quota struct {
	// Sessions includes stopped sessions.
	Sessions, ActiveSessions  int
	MemoryBytes, StorageBytes int64
}

// buildLimits returns spec.hard of a ResourceQuota.
func (q Quota) buildLimits() (map[string]string, error) {
	if q.Sessions < 0 || q.ActiveSessions < 0 || q.MemoryBytes < 0 || q.StorageBytes < 0 {
		return nil, fmt.Errorf("a quota cannot be negative: %+v", q)
	}
	sessions := strconv.Itoa(q.Sessions)
	memory := resource.NewQuantity(q.MemoryBytes, resource.BinarySI).String()
	return map[string]string{
		"pods":                              strconv.Itoa(q.ActiveSessions), // does not count a pod that has exited
		"count/pods":                        strconv.Itoa(q.Sessions + q.ActiveSessions),
		"persistentvolumeclaims":            sessions,
		"count/poddisruptionbudgets.policy": sessions,
		"configmaps":                        strconv.Itoa(2*q.Sessions + maxDeletedSessions),
		"requests.cpu":                      strconv.Itoa(q.ActiveSessions),
		"limits.memory":                     memory,
		"requests.storage":                  resource.NewQuantity(q.StorageBytes, resource.BinarySI).String(),
	}, nil
}
