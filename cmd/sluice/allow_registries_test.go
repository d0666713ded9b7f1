package main

import (
	"testing"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy/egress"
)

func TestRegistryAtMetadataAddressGetsNoLocalEntry(t *testing.T) {
	for class, expected := range map[netrule.Class]bool{netrule.ClassLocal: true, netrule.ClassMetadata: false} {
		finding := egress.Finding{Addresses: []egress.Address{{Class: class}}}
		finding.Fix = settings.Fix{{Key: settings.AllowedLocalHosts, Value: "mirror.test:443"}}
		if actual := needsLocalEntry(finding); actual != expected {
			t.Errorf("needsLocalEntry is %t for the class %v, expected %t", actual, class, expected)
		}
	}
}
