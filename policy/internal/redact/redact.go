package redact

import (
	"slices"
	"strings"
)

// BindFunc returns the placeholder token for a secret that belongs to the registry at registryURL.
type BindFunc func(secret, registryURL string) string

// Options configure [Document.Redact]. With the zero value, every secret is removed.
type Options struct {
	Bind BindFunc
	// Getenv resolves a reference such as ${NPM_TOKEN} in a token that is bound.
	Getenv func(name string) string
	// Trusted lists the tool's files that no sandboxed command could have written.
	// Only these can name the registry for a token in another file.
	Trusted []*Document
}

// Result is a redacted file.
type Result struct {
	Text string
	// HasSecrets reports whether a setting or a comment of the original contains a secret.
	HasSecrets bool
}

// userNamedSections have keys that are the names of packages, registries or tasks, such as "git-secrets".
var userNamedSections = []string{
	"tools", "plugins", "alias", "tool_alias", "tasks", "registries", "scopes", "npmScopes", "npmRegistries",
	"repositories", "packageSources", "disabledPackageSources", "overrides", "catalog", "packageExtensions",
}

// secretSections contain only secrets, under keys such as host names. They are in lower case.
var secretSections = []string{
	"credentials", "secrets", "tokens", "passwords", "headers", "httpheaders", "packagesourcecredentials", "apikeys",
	"custom-headers",
	"_auth", "auths", "http-basic", "pypi-token", "github-oauth", "gitlab-oauth", "gitlab-token", "bearer",
}

// recordKeys are the fields of a group that describes one value, such as <add key="..." value="..."/>.
var recordKeys = []string{"name", "key", "value", "redact", "required", "tools"}

type redactor struct {
	Options
	document   *Document
	hasSecrets bool
	// referencedNames are the settings to which secret settings refer, as in <password>${name}</password>.
	referencedNames []string
}

// Redact returns the file without its secrets and comments. It can be called once for a document.
func (d *Document) Redact(options Options) Result {
	r := redactor{Options: options, document: d}
	r.redactChildren(d.root)
	r.removeIndirectSecrets()
	removeIncompleteGroups(d.root)
	return Result{Text: d.render(d.root), HasSecrets: r.hasSecrets || slices.ContainsFunc(d.comments, commentHasSecret)}
}

func (r *redactor) redactChildren(group *node) {
	for index, child := range group.children {
		switch {
		case slices.ContainsFunc(child.ownKeys(), keyHasSecret):
			child.isRemoved = true
		case group.kind == listNode && index > 0 && isSecretFlagArgument(group.children[index-1].value, child.value):
			group.children[index-1].isRemoved = true
			child.isRemoved = true
		case child.hasValue():
			r.redactSetting(child)
		}
		r.hasSecrets = r.hasSecrets || child.isChanged()
		if !child.isRemoved {
			r.redactChildren(child)
		}
	}
}

func (r *redactor) redactSetting(setting *node) {
	placeholder, isBound := r.bindSetting(setting)
	if isBound {
		setting.replaceValue(placeholder)
		return
	}
	if isSecretNode(setting) {
		name, isReference := parseReference(setting.value)
		setting.isRemoved = !isReference
		if isReference {
			r.referencedNames = append(r.referencedNames, strings.TrimPrefix(name, "vars."))
		}
		return
	}
	value, isRetained := redactValue(setting.value, r.Bind)
	if !isRetained {
		setting.isRemoved = true
	} else if value != setting.value {
		setting.replaceValue(value)
	}
}

// removeIndirectSecrets removes the values that a secret setting uses through a reference or a YAML alias.
func (r *redactor) removeIndirectSecrets() {
	for setting := range r.document.root.descendants() {
		if setting.anchor != nil && setting.isChanged() && !setting.anchor.isChanged() {
			setting.anchor.isRemoved = true
		}
		if setting.hasValue() && !setting.isChanged() && slices.Contains(r.referencedNames, setting.key(0)) {
			_, isReference := parseReference(setting.value)
			setting.isRemoved = !isReference
			r.hasSecrets = r.hasSecrets || setting.isRemoved
		}
	}
}

// isSecretNode reports whether the keys that lead to setting mark its value as a secret.
func isSecretNode(setting *node) bool {
	name := setting.key(0)
	if isHarmlessValue(setting.value) {
		return false
	}
	if (name == "key" && setting.kind == attributeNode) || (name != "value" && isRecord(setting.parent)) {
		return false
	}
	for index, key := range setting.path[:max(len(setting.path)-1, 0)] {
		isUserNamed := index > 0 && slices.Contains(userNamedSections, setting.path[index-1])
		if !isUserNamed && slices.Contains(secretSections, strings.ToLower(key)) {
			return true
		}
	}
	if slices.Contains(userNamedSections, setting.key(1)) && name != "value" {
		return false
	}
	if name != "value" {
		return isSecretSetting(name, setting.value)
	}
	if slices.Contains(userNamedSections, setting.key(2)) {
		return false
	}
	labels := []string{setting.key(1), setting.siblingValue("key"), setting.siblingValue("name")}
	return setting.siblingValue("redact") == "true" ||
		slices.ContainsFunc(labels, func(label string) bool { return isSecretSetting(label, setting.value) })
}

// isRecord reports whether group consists of a "value" and the fields that describe it.
func isRecord(group *node) bool {
	hasValue := false
	for _, child := range group.children {
		if !slices.Contains(recordKeys, child.key(0)) {
			return false
		}
		hasValue = hasValue || child.key(0) == "value"
	}
	return hasValue && group.kind != sectionNode
}

// removeIncompleteGroups removes the groups that redaction left empty or without their value. Tools reject those.
func removeIncompleteGroups(group *node) {
	removedCount := 0
	isIncomplete := false
	for _, child := range group.children {
		removeIncompleteGroups(child)
		if child.isRemoved {
			removedCount++
			isIncomplete = isIncomplete || (child.key(0) == "value" && (child.kind == attributeNode || isRecord(group)))
		}
	}
	if isIncomplete || (removedCount > 0 && removedCount == len(group.children)) {
		group.isRemoved = true
	}
}

// keyHasSecret reports whether a key itself contains a secret, as a URL used as a key can.
func keyHasSecret(key string) bool {
	redacted, isRetained := redactText(key, nil)
	return !isRetained || redacted != key
}
