package manifests

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sluice/sluice/launcher/cloud/kube"
	"github.com/sluice/sluice/policy/hostenv"
)

// object has the fields that the tests read, of any kind of object.
type object struct {
	Kind     string            `json:"kind"`
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     map[string]string `json:"data"`
	Subjects []rbacv1.Subject  `json:"subjects"`
}

func newTestConfig(users ...string) *Config {
	config := NewConfig()
	config.Users = users
	config.Admin.SluiceImage = "example.test/sluice:1"
	return &config
}

func newNamespaceConfig(namespace string) *Config {
	config := newTestConfig("ada")
	config.Namespace = namespace
	return config
}

// renderObjects decodes the manifests with kubectl's decoder.
func renderObjects(t *testing.T, config *Config) []object {
	t.Helper()
	output, err := Render(config)
	if err != nil {
		t.Fatal(err)
	}
	var objects []object
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(output)); ; {
		var decoded object
		if err := decoder.Decode(&decoded); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatalf("decode the manifests for %q: %v", config.Users, err)
		}
		objects = append(objects, decoded)
	}
}

func findObject(t *testing.T, objects []object, kind, name string) object {
	t.Helper()
	index := slices.IndexFunc(objects, func(o object) bool { return o.Kind == kind && o.Metadata.Name == name })
	if index < 0 {
		t.Fatalf("the manifests have no %s %s", kind, name)
	}
	return objects[index]
}

func TestUserNamesAndSettingsStayText(t *testing.T) {
	expectedCount := len(renderObjects(t, newTestConfig("ada")))
	fragments := []string{
		"a", "B", "-", "0", "null", "@", ": ", " #", "\n---\n", "\r", `"`, "'", `\`, "{{.}}", "}", ",", "*", "&", "!",
		"\x00", "\x7f", "\u0085", "\u2028", "\ufeff", "é", "😀", "https://issuer.example.test/",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		var builder strings.Builder
		for range 1 + random.IntN(8) {
			builder.WriteString(fragments[random.IntN(len(fragments))])
		}
		name := strings.TrimSpace(builder.String())
		if name == "" {
			continue
		}
		config := newTestConfig(name)
		config.Admin.ManagedSettings = builder.String()
		objects := renderObjects(t, config)
		subjects := findObject(t, objects, "RoleBinding", "sluice-user").Subjects
		if len(objects) != expectedCount || len(subjects) != 1 || subjects[0].Name != name {
			t.Errorf("user %q: got %d objects and subjects %q, expected %d", name, len(objects), subjects, expectedCount)
		}
		actual := findObject(t, objects, "ConfigMap", kube.AdminConfigName).Data[kube.ManagedSettingsKey]
		if actual != builder.String() {
			t.Errorf("managed settings = %q, expected %q", actual, builder.String())
		}
	}
}

func TestNamespacesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("a", 39)
	names := []string{"ada", "Ada", "a.b", "a-b", "a--b", "a@b", "-", "日本", long + "-x", long + "-y"}
	names = append(names, strings.TrimPrefix(FormatNamespace("a.b"), "sluice-"))
	usersByNamespace := map[string]string{}
	for _, name := range names {
		namespace := FormatNamespace(name)
		if err := checkNamespace(namespace); err != nil {
			t.Error(err)
		}
		if other, isTaken := usersByNamespace[namespace]; isTaken {
			t.Errorf("%q and %q share the namespace %s", name, other, namespace)
		}
		usersByNamespace[namespace] = name
	}
	if usersByNamespace["sluice-ada"] != "ada" {
		t.Errorf("the namespace of ada is %s, expected sluice-ada", FormatNamespace("ada"))
	}
}

func TestSwitchIsOffAndPoliciesPrecedeGrants(t *testing.T) {
	objects := renderObjects(t, newTestConfig("ada", "bo", "ada"))
	if data := findObject(t, objects, "ConfigMap", SwitchPolicy).Data; len(data) > 0 {
		t.Errorf("the switch has the data %q, expected none", data)
	}
	grantCount := 0
	for _, o := range objects {
		if o.Kind == "RoleBinding" {
			grantCount++
		}
		if o.Kind == "ValidatingAdmissionPolicy" {
			findObject(t, objects, "ValidatingAdmissionPolicyBinding", o.Metadata.Name)
		}
		if strings.HasPrefix(o.Kind, "Validating") && grantCount > 0 {
			t.Errorf("%s %s follows a RoleBinding", o.Kind, o.Metadata.Name)
		}
	}
	if grantCount != 2 {
		t.Errorf("got %d RoleBindings, expected 2", grantCount)
	}
}

func TestRenderRejectsInvalidConfig(t *testing.T) {
	for expected, change := range map[string]func(*Config){
		"at least one user":  func(c *Config) { c.Users = nil },
		"ends with a space":  func(c *Config) { c.Users = []string{"ada\r"} },
		"cannot share":       func(c *Config) { c.Namespace = "team" },
		"is reserved":        func(c *Config) { *c = *newNamespaceConfig("kube-system") },
		"is invalid":         func(c *Config) { *c = *newNamespaceConfig("a\nb") },
		"has no sluiceImage": func(c *Config) { c.Admin.SluiceImage = "" },
		"allowedImages":      func(c *Config) { c.AllowedImages = []string{"*/build"} },
		"cannot be negative": func(c *Config) { c.Quota.Sessions = -1 },
	} {
		config := newTestConfig("ada", "bo")
		change(config)
		if output, err := Render(config); err == nil || !strings.Contains(err.Error(), expected) || output != nil {
			t.Errorf("got the error %v, expected %q and no output", err, expected)
		}
	}
}

func TestEgressBlocks(t *testing.T) {
	blocks := listEgressBlocks(
		parsePrefixes("10.8.0.0/16", "172.16.1.0/24"),
		parsePrefixes("10.8.1.7/24", "172.16.0.0/16", "203.0.113.0/24", "2001:db8::/32"),
	)
	for text, expected := range map[string]bool{
		"198.51.100.1": true, "2001:db9::1": true, "10.8.0.1": true,
		"10.96.0.1": false, "192.168.0.1": false, "169.254.169.254": false, "100.100.100.200": false, "fd00::1": false,
		"10.8.1.1": false, "172.16.1.1": false, "203.0.113.1": false, "2001:db8::1": false,
	} {
		containsAddress := func(prefix netip.Prefix) bool { return prefix.Contains(netip.MustParseAddr(text)) }
		actual := slices.ContainsFunc(blocks, func(block egressBlock) bool {
			return containsAddress(block.Network) && !slices.ContainsFunc(block.Exceptions, containsAddress)
		})
		if actual != expected {
			t.Errorf("%s is allowed: got %t, expected %t", text, actual, expected)
		}
	}
}

func TestReadManagedSettings(t *testing.T) {
	host, err := hostenv.New("", nil)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "managed.json")
	for content, expectedError := range map[string]string{
		`{"sandbox": {"enabled": true}}`:                          "",
		"\ufeff// comment\r\n{\"sandbox\": {\"enabled\": true,}}": "",
		``:             `no "sandbox" object`,
		`{"sandbox": `: "not JSON",
		`{"sandbox": {"userPolicy": {"network": {"allowedHosts": ["a b"]}}}}`: "a b",
		`{"sandbox": {"managedSettingsUrl": "https://example.test/"}}`:        "does not fetch",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := ReadManagedSettings(host, path)
		if (err == nil) != (expectedError == "") || (err != nil && !strings.Contains(err.Error(), expectedError)) {
			t.Errorf("%q: got the error %v, expected %q", content, err, expectedError)
		}
	}
}
