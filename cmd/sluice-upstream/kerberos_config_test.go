package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestLoadKerberosConfigMergesIncludes(t *testing.T) {
	directory := t.TempDir()
	for name, text := range map[string]string{
		"krb5.main": "includedir " + directory +
			"\n[libdefaults]\n dns_canonicalize_hostname = fallback\n default_realm = B.TEST\n[realms]\n",
		"realm.conf": "[libdefaults]\ndefault_realm = A.TEST\n[realms]\nA.TEST = {\nkdc = kdc.test\n}\n",
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	actual, err := loadKerberosConfig(filepath.Join(directory, "krb5.main"))
	if err != nil || actual.LibDefaults.DefaultRealm != "A.TEST" || !actual.LibDefaults.DNSLookupKDC ||
		len(actual.Realms) != 1 {
		t.Errorf("config %+v, error %v, expected realm A.TEST and DNS lookup of KDCs", actual, err)
	}
}
