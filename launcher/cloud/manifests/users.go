package manifests

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/policy/textutil"
)

// maxLabelLength leaves room for a prefix and a hash in the 63 characters of a namespace's name.
const maxLabelLength = 40

var separatorPattern = textutil.LazyRegexp(`[^a-z0-9]+`)

type user struct{ Name, Namespace string }

// Permission is a rule of the role that a user has in their namespace.
type Permission struct {
	Group string
	// Resource may end in "/" and a subresource.
	Resource string
	Verbs    []string
}

// ListUserPermissions returns all that the Kubernetes backend needs.
func ListUserPermissions() []Permission {
	return []Permission{
		{"", "configmaps", []string{"get", "list", "create", "update", "delete"}},
		{"", "pods", []string{"get", "list", "watch", "create", "delete"}},
		{"", "pods/exec", []string{"get", "create"}},
		{"", "persistentvolumeclaims", []string{"get", "create", "delete"}},
		{"", "events", []string{"list"}},
		{"policy", "poddisruptionbudgets", []string{"get", "create", "delete"}},
	}
}

// FormatNamespace returns the name of a user's namespace. If userName had to be changed to fit, its hash follows "--",
// which no unchanged name contains.
func FormatNamespace(userName string) string {
	label := separatorPattern().ReplaceAllString(strings.ToLower(userName), "-")
	label = strings.Trim(label[:min(len(label), maxLabelLength)], "-")
	if label == userName {
		return "sluice-" + label
	}
	hash := sha256.Sum256([]byte(userName))
	return fmt.Sprintf("sluice-%s--%x", label, hash[:6])
}

// listUsers omits repeated names. namespace is optional.
func listUsers(names []string, namespace string) ([]user, error) {
	if len(names) == 0 {
		return nil, errors.New("expected at least one user")
	}
	var users []user
	for _, name := range names {
		if name == "" || !utf8.ValidString(name) || strings.TrimSpace(name) != name {
			return nil, fmt.Errorf("the user name %q is empty, is not UTF-8, or starts or ends with a space", name)
		}
		if added := (user{Name: name, Namespace: FormatNamespace(name)}); !slices.Contains(users, added) {
			users = append(users, added)
		}
	}
	if namespace == "" {
		return users, nil
	}
	if len(users) > 1 {
		return nil, fmt.Errorf("%d users cannot share the namespace %q", len(users), namespace)
	}
	users[0].Namespace = namespace
	return users, checkNamespace(namespace)
}

func checkNamespace(name string) error {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return fmt.Errorf("the namespace %q is invalid: %s", name, problems[0])
	}
	if name == switchNamespace || name == "default" || strings.HasPrefix(name, "kube-") {
		return fmt.Errorf("the namespace %q is reserved, and cannot be given to a user", name)
	}
	return nil
}
