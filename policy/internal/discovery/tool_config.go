package discovery

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// configFile is a configuration file that can contain credentials.
type configFile struct {
	format   redact.Format
	location location
}

// miseConfigs are granted to every command, because any program on PATH can be one of mise's shims.
var miseConfigs = []configFile{
	{redact.TOML, location{inVariable("MISE_CONFIG_DIR", "config.toml"), inConfig("mise/config.toml")}},
}

// trustedConfigs are a tool's parsed files that no sandboxed command could have written.
type trustedConfigs []*redact.Document

// lookupValue returns the value of the setting name in the first file that has it, or "".
func (configs trustedConfigs) lookupValue(name string) string {
	for _, document := range configs {
		value := document.Lookup(name)
		if value != "" {
			return value
		}
	}
	return ""
}

// grantConfigs grants the files of one tool.
func (t *Tools) grantConfigs(configs []configFile, source settings.Source) trustedConfigs {
	var trusted trustedConfigs
	for _, config := range configs {
		path := config.location.expand(t.ctx.Host, nil)
		document, isLoaded := t.documents[path]
		if !isLoaded {
			document = t.parseConfig(path, config.format)
			t.documents[path] = document
		}
		if document == nil {
			continue
		}
		if !t.ctx.Taint.IsTainted(t.ctx.Resolve(path).Path) {
			trusted = append(trusted, document)
		}
		if isLoaded {
			continue
		}
		t.grantRedactedConfig(path, document, trusted, source, func(redacted redact.Result) bool {
			if !t.ctx.Host.HasMounts() {
				return t.redirectConfig(config.location[0], path, redacted, source)
			}
			return t.ctx.GrantContent(path, redacted.Text, source) || t.replaceGrantedConfig(path, redacted, source)
		})
	}
	return trusted
}

// parseConfig returns nil if the file at path is missing. A file that cannot be parsed is omitted with a warning.
func (t *Tools) parseConfig(path string, format redact.Format) *redact.Document {
	if path == "" || !t.ctx.Exists(path) {
		return nil
	}
	target, isSafe := t.ctx.Taint.ResolveDiscovered(path)
	if !isSafe || !target.Exists || !target.Mode.IsRegular() {
		return nil
	}
	level, grant, restriction := t.ctx.Paths.Lookup(target.Path)
	if level == pathrule.Denied && restriction != nil {
		return nil
	}
	data, err := pathutil.ReadRegularFile(target.Path, maxConfigBytes)
	if errors.Is(err, fs.ErrPermission) {
		return nil // the command cannot read it either
	}
	var document *redact.Document
	if err == nil {
		document, err = redact.Parse(format, string(textutil.DecodeText(data)))
	}
	if err == nil {
		return document
	}
	isGrantedByUser := grant != nil && grant.Backing == pathrule.BackingHost && !isAutomaticGrant(grant)
	if !isGrantedByUser {
		t.denyGrantedConfig(target.Path, "it cannot be parsed, so its credentials cannot be redacted")
		t.ctx.AddWarning("%s is omitted from the sandbox, so its settings do not apply: %v",
			t.ctx.Host.Abbreviate(path), err)
	}
	return nil
}

// grantRedactedConfig redacts the file at path and passes the result to grant.
// The file's tokens are bound only if grant returns true and document is in trusted.
func (t *Tools) grantRedactedConfig(
	path string, document *redact.Document, trusted trustedConfigs, source settings.Source,
	grant func(redact.Result) bool,
) {
	credentialCount := len(t.ctx.Credentials.List)
	redacted := document.Redact(redact.Options{
		Bind:    t.newRegistryBinder(t.ctx.Host.Abbreviate(path), source),
		Getenv:  t.ctx.Host.Getenv,
		Trusted: trusted,
	})
	// A file that a command can write must not select the host that receives a token.
	if !grant(redacted) || !slices.Contains(trusted, document) {
		t.ctx.Credentials.List = t.ctx.Credentials.List[:credentialCount]
		return
	}
	t.trustedTokenVariables = append(t.trustedTokenVariables, document.ListTokenVariables()...)
}

// isAutomaticGrant reports whether grant exposes the host's files without the user having asked for it.
func isAutomaticGrant(grant *pathrule.Rule) bool {
	isDiscovered := grant.Source.Origin == settings.FromSystem || grant.Source.Origin == settings.FromTool
	return isDiscovered && (grant.Backing == pathrule.BackingHost || grant.Backing == pathrule.BackingOverlay)
}

// isGrantedAutomatically reports whether an automatic grant makes path readable. path is free of symlinks.
func (t *Tools) isGrantedAutomatically(path string) bool {
	level, grant, _ := t.ctx.Paths.Lookup(path)
	return level != pathrule.Denied && isAutomaticGrant(grant)
}

// replaceGrantedConfig mounts the redacted text over a file in an automatically granted directory, if the file has
// secrets, and reports whether it did.
func (t *Tools) replaceGrantedConfig(path string, redacted redact.Result, source settings.Source) bool {
	target := t.ctx.Resolve(path).Path
	if !redacted.HasSecrets || !t.isGrantedAutomatically(target) {
		return false
	}
	if !t.ctx.Host.HasMounts() {
		t.denyGrantedConfig(target, "it contains a credential")
		t.ctx.AddWarning("%s is omitted from the sandbox, so its settings do not apply: it contains a credential", path)
		return false
	}
	t.ctx.Paths.SetGrant(&pathrule.Rule{
		Path:     target,
		Level:    pathrule.ReadOnly,
		Source:   source,
		Backing:  pathrule.BackingGenerated,
		Content:  redacted.Text,
		Conceals: true,
	})
	return true
}

func (t *Tools) denyGrantedConfig(path, reason string) {
	if t.isGrantedAutomatically(path) {
		t.ctx.Protect(path, pathrule.Rule{
			Level:   pathrule.Denied,
			Source:  settings.Source{Name: reason},
			Missing: pathrule.NoPlaceholder,
		})
	}
}
