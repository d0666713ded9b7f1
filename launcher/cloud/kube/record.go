package kube

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/launcher/cloud"
)

// A record is a ConfigMap with a version and a JSON document.
const (
	recordVersion = "1"
	versionKey    = "version"
	documentKey   = "record.json"
	// kindLabel has a recordKind.
	kindLabel = "sluice.dev/record"
)

type recordKind string

const (
	sessionKind recordKind = "session"
	usageKind   recordKind = "usage"
)

func selectRecords(kind recordKind) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: kindLabel + "=" + string(kind)}
}

func newRecord(kind recordKind, objectName string, spec cloud.Spec) *corev1.ConfigMap {
	record := &corev1.ConfigMap{ObjectMeta: buildMetadata(objectName, spec)}
	record.Labels[kindLabel] = string(kind)
	return record
}

func encodeRecord[Document cloud.Spec | usageHistory](record *corev1.ConfigMap, document Document) error {
	encoded, err := json.Marshal(document)
	record.Data = map[string]string{versionKey: recordVersion, documentKey: string(encoded)}
	return err
}

func decodeRecord[Document cloud.Spec | usageHistory](record *corev1.ConfigMap) (document Document, _ error) {
	if version := record.Data[versionKey]; version != recordVersion {
		return document, fmt.Errorf("the ConfigMap %s has format version %q, and this sluice reads only version %s",
			record.Name, version, recordVersion)
	}
	if err := json.Unmarshal([]byte(record.Data[documentKey]), &document); err != nil {
		return document, fmt.Errorf("decode the ConfigMap %s: %w", record.Name, err)
	}
	return document, nil
}
