package redact

import (
	"encoding/base64"
	"slices"
	"strings"
)

// bindingRule returns the registries for the token in setting. It returns the zero value for any other setting.
type bindingRule func(setting *node, trusted []*Document) binding

type binding struct {
	registryURLs []string
	encoding     secretEncoding
	// expandsVariables is set if the tool replaces ${NAME} in the token and in the URL.
	expandsVariables bool
}

// secretEncoding is how a setting stores what the tool sends in the Authorization header.
type secretEncoding int

const (
	plainSecret   secretEncoding = iota
	base64Secret                 // the tool decodes the value
	loginOrSecret                // the value is user:password, or else it is sent as it is
)

// bindSetting returns the placeholder token for setting, encoded as the tool expects, if the setting has a registry.
func (r *redactor) bindSetting(setting *node) (string, bool) {
	if r.Bind == nil || r.document.findBinding == nil || setting.value == "" {
		return "", false
	}
	found := r.document.findBinding(setting, r.Trusted)
	var placeholder string
	for _, registryURL := range found.registryURLs {
		secret := setting.value
		if found.expandsVariables {
			secret = expandVariables(secret, r.Getenv)
			registryURL = expandVariables(registryURL, r.Getenv)
		}
		if secret != "" && registryURL != "" {
			placeholder = r.bindEncodedSecret(secret, registryURL, found.encoding)
		}
	}
	return placeholder, placeholder != ""
}

func (r *redactor) bindEncodedSecret(secret, registryURL string, encoding secretEncoding) string {
	user, password, isLogin := strings.Cut(secret, ":")
	switch {
	case encoding == base64Secret:
		decoded, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(secret, "=")) // npm also ignores errors
		return base64.StdEncoding.EncodeToString([]byte(r.Bind(string(decoded), registryURL)))
	case encoding == loginOrSecret && isLogin:
		return bindLogin(user, password, registryURL, r.Bind)
	}
	return r.Bind(secret, registryURL)
}

// findNpmBinding handles //host/path/:_authToken, and pnpm's //host/:@scope:_authToken.
func findNpmBinding(setting *node, _ []*Document) binding {
	scope := setting.key(1)
	if !strings.HasPrefix(scope, "//") {
		return binding{}
	}
	scope, _, _ = strings.Cut(scope, ":@")
	found := binding{registryURLs: []string{"https:" + scope}, expandsVariables: true}
	switch setting.key(0) {
	case "_authToken", "_auth":
		return found
	case "_password":
		found.encoding = base64Secret
		return found
	}
	return binding{}
}

// findPnpmBinding handles _auth: {REGISTRY: {SCOPE: {authToken: TOKEN}}} in config.yaml.
func findPnpmBinding(setting *node, _ []*Document) binding {
	if setting.key(0) != "authToken" || setting.key(3) != "_auth" {
		return binding{}
	}
	return binding{registryURLs: []string{setting.key(2)}, expandsVariables: true}
}

func findYarnBerryBinding(setting *node, _ []*Document) binding {
	if setting.key(0) != "npmAuthToken" && setting.key(0) != "npmAuthIdent" {
		return binding{}
	}
	registryURL := setting.siblingValue("npmRegistryServer")
	if setting.key(2) == "npmRegistries" {
		registryURL = setting.key(1)
	}
	if strings.HasPrefix(registryURL, "//") {
		registryURL = "https:" + registryURL
	}
	found := binding{registryURLs: []string{registryURL}, expandsVariables: true}
	if setting.key(0) == "npmAuthIdent" {
		found.encoding = loginOrSecret
	}
	return found
}

func findBunBinding(setting *node, _ []*Document) binding {
	if setting.key(0) != "token" && setting.key(0) != "password" {
		return binding{}
	}
	return binding{registryURLs: []string{setting.siblingValue("url")}, expandsVariables: true}
}

func findUvBinding(setting *node, _ []*Document) binding {
	if setting.key(0) != "token" && setting.key(0) != "password" {
		return binding{}
	}
	return binding{registryURLs: []string{setting.siblingValue("service")}}
}

// findCargoBinding finds the index for registries.NAME.token, which is usually in another file.
func findCargoBinding(setting *node, trusted []*Document) binding {
	if len(setting.path) != 3 || setting.key(0) != "token" || setting.key(2) != "registries" {
		return binding{}
	}
	indexPath := []string{"registries", setting.key(1), "index"}
	var found binding
	for _, document := range trusted {
		for candidate := range document.root.descendants() {
			if slices.Equal(candidate.path, indexPath) {
				found.registryURLs = []string{strings.TrimPrefix(candidate.value, "sparse+")}
			}
		}
	}
	return found
}

// findMavenBinding binds a server's password or header to the mirrors and repositories that have the server's id.
func findMavenBinding(setting *node, trusted []*Document) binding {
	isCredential := setting.key(0) == "password" || (setting.key(0) == "value" && setting.key(2) == "httpHeaders")
	isEncrypted := strings.HasPrefix(setting.value, "{") // the master password is not in the sandbox
	if !isCredential || isEncrypted {
		return binding{}
	}
	field := setting
	for field.parent != nil && field.key(1) != "server" {
		field = field.parent
	}
	if field.parent == nil {
		return binding{}
	}
	serverID := field.siblingValue("id")
	found := binding{expandsVariables: true}
	for _, document := range trusted {
		for candidate := range document.root.descendants() {
			isRepository := slices.Contains([]string{"mirror", "repository", "pluginRepository"}, candidate.key(1))
			if isRepository && candidate.key(0) == "url" && candidate.siblingValue("id") == serverID {
				found.registryURLs = append(found.registryURLs, candidate.value)
			}
		}
	}
	return found
}

func findNetrcBinding(setting *node, _ []*Document) binding {
	isTokenLogin := setting.key(0) == "login" && isSecretUser(setting.value, setting.siblingValue("password"))
	if setting.key(0) != "password" && !isTokenLogin {
		return binding{}
	}
	return binding{registryURLs: []string{"https://" + setting.key(1)}}
}
