package discovery

import (
	"path/filepath"
	"strconv"

	"github.com/goccy/go-yaml"

	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// pnpmConfiguredStore is set if the user has chosen pnpm's store, and pnpmDefaultStore is used otherwise.
var (
	pnpmConfiguredStore = location{
		fromVariable("pnpm_config_store_dir"), fromVariable("PNPM_CONFIG_STORE_DIR"),
		fromVariable("npm_config_store_dir"), fromVariable("NPM_CONFIG_STORE_DIR"),
		fromSetting("storeDir"), fromSetting("store-dir"),
	}
	pnpmDefaultStore = location{inVariable("PNPM_HOME", "store"), inData("pnpm/store")}
)

// pnpm reads pnpmYAMLConfig from version 11, and pnpmINIConfig before.
var (
	pnpmYAMLConfig = location{inVariable("PNPM_CONFIG_HOME", "config.yaml"), inConfig("pnpm/config.yaml")}
	pnpmINIConfig  = location{inConfig("pnpm/rc")}
)

// pinPnpmStore grants the store that pnpm uses outside the sandbox, and makes pnpm use it inside.
//
// pnpm rejects a node_modules that records another store's path. Unless a store is configured, it selects one by
// testing where the project's files can be hard-linked, and the sandbox's mounts change that result. The path is set in
// the global configuration because a variable would override the project's own setting.
func (t *Tools) pinPnpmStore(definition *tool, configs trustedConfigs) {
	host := t.ctx.Host
	defaultStore := pnpmDefaultStore.expand(host, nil)
	store := pnpmConfiguredStore.expand(host, configs)
	if store == "" {
		store = selectPnpmStore(defaultStore, t.ctx.ProjectRoot, isSameMount)
	}
	if store == "" {
		t.grantCache(defaultStore, definition) // pnpm 9 falls back to it
		return
	}
	t.grantCache(store, definition)
	if !host.HasMounts() {
		return
	}
	isPinned := t.editGeneratedConfig(pnpmYAMLConfig.expand(host, nil), definition, func(text string) string {
		return addYAMLDefault(text, "storeDir", store)
	})
	if !isPinned && configs.lookupValue("storeDir") == "" && !t.hasProjectPnpmStore() {
		t.ctx.Env.SetDefault("pnpm_config_store_dir", store)
	}
	t.editGeneratedConfig(pnpmINIConfig.expand(host, nil), definition, func(text string) string {
		if configs.lookupValue("store-dir") != "" {
			return text
		}
		return "store-dir=" + strconv.Quote(store) + "\n" + text
	})
}

// hasProjectPnpmStore reports whether a pnpm-workspace.yaml from the working directory upwards sets storeDir.
func (t *Tools) hasProjectPnpmStore() bool {
	for directory := range pathutil.Ancestors(t.ctx.Dir) {
		data, err := pathutil.ReadRegularFile(filepath.Join(directory, "pnpm-workspace.yaml"), maxConfigBytes)
		if err != nil {
			continue
		}
		document, err := redact.Parse(redact.YAML, string(textutil.DecodeText(data)))
		return err != nil || document.Lookup("storeDir") != ""
	}
	return false
}

// selectPnpmStore returns defaultStore if it is on the mount of projectRoot, and otherwise .pnpm-store in the highest
// writable directory of that mount. It returns "" if that is projectRoot, which pnpm also finds inside the sandbox.
func selectPnpmStore(defaultStore, projectRoot string, isSameMount func(first, second string) bool) string {
	for directory := range pathutil.Ancestors(filepath.Dir(defaultStore)) {
		if !pathutil.Exists(directory) {
			continue
		}
		if isSameMount(directory, projectRoot) {
			return defaultStore
		}
		break
	}
	store := ""
	for directory := range pathutil.Ancestors(filepath.Dir(projectRoot)) {
		if isSameMount(directory, projectRoot) && pathutil.IsWritable(directory) {
			store = filepath.Join(directory, ".pnpm-store")
		}
	}
	return store
}

// editGeneratedConfig applies edit to the sandbox's copy of the file at path, or to an empty one if the host has no
// such file, and reports whether it did. A file that the user has granted or denied is left alone.
func (t *Tools) editGeneratedConfig(path string, definition *tool, edit func(text string) string) bool {
	target := t.ctx.Resolve(path)
	level, grant, restriction := t.ctx.Paths.Lookup(target.Path)
	switch {
	case grant != nil && grant.Path == target.Path && grant.Backing == pathrule.BackingGenerated:
		edited := *grant
		edited.Content = edit(grant.Content)
		t.ctx.Paths.SetGrant(&edited)
		return true
	case !target.Exists && level == pathrule.Denied && restriction == nil:
		return t.ctx.GrantContent(path, edit(""), definition.source())
	}
	return false
}

// addYAMLDefault adds key to the mapping in text. It returns text if that has key or is not a mapping.
func addYAMLDefault(text, key, value string) string {
	var mapping yaml.MapSlice
	if err := yaml.UnmarshalWithOptions([]byte(text), &mapping, yaml.UseOrderedMap()); err != nil {
		return text
	}
	for _, item := range mapping {
		if item.Key == key {
			return text
		}
	}
	encoded, err := yaml.Marshal(append(mapping, yaml.MapItem{Key: key, Value: value}))
	if err != nil {
		return text
	}
	return string(encoded)
}
