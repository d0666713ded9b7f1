package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/sluice/sluice/policy/textutil"
)

// AdminConfigName is the name of the administrator's ConfigMap in each user's namespace.
const AdminConfigName = "sluice-admin"

// ManagedSettingsKey is the key of that ConfigMap which every pod mounts.
const ManagedSettingsKey = "managed-settings.json"

const (
	fallbackMemoryBytes  = 2 << 30
	fallbackStorageBytes = 10 << 30
)

// AdminConfig is the content of the administrator's ConfigMap.
type AdminConfig struct {
	ManagedSettings string
	// SluiceImage has sluice's programs on its PATH. DefaultImage defaults to it.
	SluiceImage, DefaultImage string
	// DefaultMemory and DefaultStorage are Kubernetes quantities, such as 2Gi.
	DefaultMemory, DefaultStorage string
	// SeccompProfile is the path of a Localhost profile. Without one, the session's container is Unconfined.
	SeccompProfile string
	// RuntimeClass and StorageClass default to the cluster's.
	RuntimeClass, StorageClass string
}

func (c *AdminConfig) getFieldsByKey() map[string]*string {
	return map[string]*string{
		ManagedSettingsKey: &c.ManagedSettings,
		"sluiceImage":      &c.SluiceImage,
		"defaultImage":     &c.DefaultImage,
		"defaultMemory":    &c.DefaultMemory,
		"defaultStorage":   &c.DefaultStorage,
		"seccompProfile":   &c.SeccompProfile,
		"runtimeClass":     &c.RuntimeClass,
		"storageClass":     &c.StorageClass,
	}
}

// Data returns the data of the ConfigMap.
func (c *AdminConfig) Data() map[string]string {
	data := map[string]string{}
	for key, field := range c.getFieldsByKey() {
		data[key] = *field
	}
	maps.DeleteFunc(data, func(_, value string) bool { return value == "" })
	data[ManagedSettingsKey] = cmp.Or(c.ManagedSettings, "{}")
	return data
}

// ParseAdminConfig is the inverse of [AdminConfig.Data]. It ignores other keys, which an admission policy may read.
func ParseAdminConfig(data map[string]string) (AdminConfig, error) {
	var config AdminConfig
	for key, field := range config.getFieldsByKey() {
		*field = strings.TrimSpace(data[key])
	}
	config.ManagedSettings = data[ManagedSettingsKey]
	for _, key := range []string{ManagedSettingsKey, "sluiceImage"} {
		if strings.TrimSpace(data[key]) == "" {
			return config, fmt.Errorf("the ConfigMap %s has no %s", AdminConfigName, key)
		}
	}
	_, memoryErr := selectSize(0, config.DefaultMemory, fallbackMemoryBytes)
	_, storageErr := selectSize(0, config.DefaultStorage, fallbackStorageBytes)
	return config, errors.Join(memoryErr, storageErr)
}

// selectSize returns the first of its arguments that is set, in bytes.
func selectSize(requestedBytes int64, defaultQuantity string, fallbackBytes int64) (int64, error) {
	if requestedBytes != 0 || defaultQuantity == "" {
		return cmp.Or(requestedBytes, fallbackBytes), nil
	}
	quantity, err := resource.ParseQuantity(defaultQuantity)
	if err != nil || quantity.Sign() <= 0 {
		return 0, fmt.Errorf("the ConfigMap %s has %q in place of a size such as 2Gi", AdminConfigName, defaultQuantity)
	}
	return quantity.Value(), nil
}

func newMissingSetupError(namespace string) error {
	return &textutil.HintError{
		Err:  fmt.Errorf("the namespace %s has no ConfigMap %s", namespace, AdminConfigName),
		Hint: "check cloud.namespace, or ask an administrator to apply the output of: sluice cloud setup",
	}
}
