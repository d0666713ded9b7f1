// Package manifests generates the Kubernetes objects with which an administrator offers cloud sessions.
//
// The admission policies are the same in every cluster, and take their parameters from a ConfigMap in each user's
// namespace. They keep a pod from gaining privileges on its node. They do not control what its user runs in it.
//
// It is the implementation of `sluice cloud setup`, and not a supported API.
package manifests

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"github.com/sluice/sluice/launcher/cloud/kube"
	"github.com/sluice/sluice/launcher/cloud/pod"
)

const (
	// SwitchPolicy names the admission policy that denies new sessions, and the ConfigMap that enables them.
	SwitchPolicy = "sluice-switch"
	// PodPolicy names the admission policy that constrains new pods.
	PodPolicy = "sluice-pods"
	// EnableCommand turns the switch on.
	EnableCommand = "kubectl -n " + switchNamespace + " patch configmap " + SwitchPolicy +
		` -p '{"data":{"enabled":"true"}}'`

	// switchNamespace cannot be a user's, which has a suffix.
	switchNamespace = "sluice"
)

//go:embed *.yaml.tmpl
var templateFiles embed.FS

// Config is what an administrator decides. All of it applies to each of Users.
type Config struct {
	// Users are names as the API server authenticates them.
	Users []string
	// Namespace replaces the result of [FormatNamespace], for a single user.
	Namespace string
	Admin     kube.AdminConfig
	Quota     Quota
	// AllowedImages limits users' own images, unless it is empty. A final "*" matches any suffix.
	AllowedImages []string
	// AllowedRuntimeClasses may be selected instead of the class in Admin.
	AllowedRuntimeClasses []string
	// DefaultPriorityClass is the cluster's globalDefault class, if its value is positive.
	DefaultPriorityClass string
	// AllowedNetworks are reachable although they are private. BlockedNetworks take precedence.
	AllowedNetworks, BlockedNetworks []netip.Prefix
}

// NewConfig returns the defaults. Users and Admin.SluiceImage have none.
func NewConfig() Config {
	return Config{
		Quota: Quota{Sessions: 50, ActiveSessions: 20, MemoryBytes: 64 << 30, StorageBytes: 500 << 30},
	}
}

// templateData is the input of the templates.
type templateData struct {
	Users            []user
	AdminData, Quota map[string]string
	EgressBlocks     []egressBlock
	Permissions      []Permission

	AdminConfig, SwitchNamespace, SwitchPolicy, PodPolicy, EnableCommand string
	HomeDir, ProgramDir, RuntimeDir, ManagedSettingsFile                 string
	PrepareCommand, ServeCommand                                         string
	UserID                                                               int
}

// Render returns the manifests as a YAML stream. The admission policies precede every grant of a permission.
func Render(config *Config) ([]byte, error) {
	users, usersErr := listUsers(config.Users, config.Namespace)
	adminData, adminErr := config.buildAdminData()
	quota, quotaErr := config.Quota.buildLimits()
	if err := errors.Join(usersErr, adminErr, quotaErr); err != nil {
		return nil, err
	}
	data := templateData{
		Users: users, AdminData: adminData, Quota: quota, Permissions: ListUserPermissions(),
		EgressBlocks: listEgressBlocks(config.AllowedNetworks, config.BlockedNetworks),
		AdminConfig:  kube.AdminConfigName, SwitchNamespace: switchNamespace,
		SwitchPolicy: SwitchPolicy, PodPolicy: PodPolicy, EnableCommand: EnableCommand,
		HomeDir: pod.HomeDir, ProgramDir: pod.ProgramDir, RuntimeDir: pod.RuntimeDir,
		ManagedSettingsFile: pod.ManagedSettingsFile, UserID: pod.UserID,
		PrepareCommand: pod.PrepareCommand, ServeCommand: pod.ServeCommand,
	}
	// For valid UTF-8, each escape sequence of QuoteToASCII has the same meaning in a double-quoted YAML scalar.
	functions := template.FuncMap{"quote": strconv.QuoteToASCII, "join": strings.Join}
	templates, err := template.New("").Funcs(functions).ParseFS(templateFiles, "*.yaml.tmpl")
	if err != nil {
		return nil, err
	}
	var output bytes.Buffer
	for _, name := range []string{"admission.yaml.tmpl", "users.yaml.tmpl"} {
		if err := templates.ExecuteTemplate(&output, name, data); err != nil {
			return nil, err
		}
	}
	return output.Bytes(), nil
}

// buildAdminData adds the keys that only the admission policy reads. A list is separated by spaces.
func (c *Config) buildAdminData() (map[string]string, error) {
	data := c.Admin.Data()
	if _, err := kube.ParseAdminConfig(data); err != nil {
		return nil, err
	}
	for key, items := range map[string][]string{
		"allowedImages":         c.AllowedImages,
		"allowedRuntimeClasses": c.AllowedRuntimeClasses,
		"defaultPriorityClass":  strings.Fields(c.DefaultPriorityClass),
	} {
		for _, item := range items {
			if item == "" || strings.ContainsFunc(item, unicode.IsSpace) || strings.Contains(item[:len(item)-1], "*") {
				return nil, fmt.Errorf(`%s: %q is empty, or has a space or a "*" before its end`, key, item)
			}
		}
		if len(items) > 0 {
			data[key] = strings.Join(items, " ")
		}
	}
	return data, nil
}
