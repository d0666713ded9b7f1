package discovery

import (
	"slices"

	"github.com/sluice/sluice/policy/internal/redact"
)

// installLayout locates configuration files in directories that are granted as a whole.
// Directories are not searched recursively, because that would delay every launch.
type installLayout struct {
	roots []pathRef
	// directories are patterns for [filepath.Match], relative to a root.
	directories []string
	configs     []relativeConfig
}

// relativeConfig is a configuration file whose path is relative to a directory of an installLayout.
type relativeConfig struct {
	format redact.Format
	path   string
}

var (
	nodeConfigs   = []relativeConfig{{redact.Npmrc, "etc/npmrc"}, {redact.Npmrc, "lib/node_modules/npm/npmrc"}}
	pythonConfigs = []relativeConfig{{redact.PipConfig, "pip.conf"}, {redact.YAML, ".condarc"}}
	mavenConfigs  = []relativeConfig{{redact.MavenSettings, "conf/settings.xml"}}
	gradleConfigs = []relativeConfig{{redact.Properties, "gradle.properties"}}
	rubyConfigs   = []relativeConfig{{redact.YAML, "etc/gemrc"}}
	cloneConfigs  = []relativeConfig{{redact.GitConfig, ".git/config"}}
	// prefixConfigs are looked for in an install of an unknown kind.
	prefixConfigs = slices.Concat(nodeConfigs, pythonConfigs, mavenConfigs, gradleConfigs, rubyConfigs, cloneConfigs)
)

var (
	nvmRoots       = []pathRef{inHome(".nvm"), fromVariable("NVM_DIR")}
	pyenvRoots     = []pathRef{inHome(".pyenv"), fromVariable("PYENV_ROOT")}
	rbenvRoots     = []pathRef{inHome(".rbenv"), fromVariable("RBENV_ROOT")}
	sdkmanRoots    = []pathRef{inHome(".sdkman"), fromVariable("SDKMAN_DIR")}
	mavenRoots     = []pathRef{fromVariable("MAVEN_HOME"), fromVariable("M2_HOME"), newAbsolutePathRef("/usr/share/maven")}
	asdfStyleRoots = []pathRef{
		inHome(".asdf"), fromVariable("ASDF_DATA_DIR"), inData("mise"), fromVariable("MISE_DATA_DIR"),
	}
	homebrewRoots = []pathRef{
		inHome(".linuxbrew"), newAbsolutePathRef("/home/linuxbrew/.linuxbrew"), newAbsolutePathRef("/opt/homebrew"),
		fromVariable("HOMEBREW_PREFIX"),
	}
)

var installLayouts = []installLayout{
	{[]pathRef{newAbsolutePathRef("/etc")}, []string{"."}, []relativeConfig{
		{redact.Npmrc, "npmrc"},
		{redact.PipConfig, "pip.conf"},
		{redact.PipConfig, "xdg/pip/pip.conf"},
		{redact.TOML, "uv/uv.toml"},
		{redact.TOML, "mise/config.toml"},
		{redact.YAML, "conda/.condarc"},
		{redact.YAML, "conda/condarc"},
		{redact.YAML, "gemrc"},
		{redact.MavenSettings, "maven/settings.xml"},
		{redact.KeyValue, "environment"},
	}},
	{[]pathRef{newAbsolutePathRef("/usr"), newAbsolutePathRef("/usr/local")}, []string{"."}, []relativeConfig{
		{redact.Npmrc, "etc/npmrc"},
		{redact.Yarnrc, "etc/yarnrc"},
		{redact.PipConfig, "pip.conf"},
	}},
	{[]pathRef{newAbsolutePathRef("/opt")}, []string{"*maven*", "*conda*", "*forge*"}, prefixConfigs},
	{mavenRoots, []string{"."}, mavenConfigs},
	{homebrewRoots, []string{"."}, nodeConfigs},
	{homebrewRoots, []string{"Cellar/maven/*/libexec"}, mavenConfigs},
	{homebrewRoots, []string{"Library/Taps/*/*", "Homebrew/Library/Taps/*/*"}, cloneConfigs},
	{nvmRoots, []string{"."}, []relativeConfig{{redact.Npmrc, ".npmrc"}}},
	{nvmRoots, []string{"versions/node/*"}, nodeConfigs},
	{[]pathRef{inHome(".volta"), fromVariable("VOLTA_HOME")}, []string{"tools/image/node/*"}, nodeConfigs},
	{[]pathRef{inData("fnm")}, []string{"node-versions/*/installation"}, nodeConfigs},
	{pyenvRoots, []string{"versions/*", "versions/*/envs/*"}, pythonConfigs},
	{rbenvRoots, []string{"versions/*"}, rubyConfigs},
	{pyenvRoots, []string{"plugins/*"}, cloneConfigs},
	{rbenvRoots, []string{"plugins/*"}, cloneConfigs},
	{asdfStyleRoots, []string{"plugins/*"}, cloneConfigs},
	{asdfStyleRoots, []string{"installs/node*/*"}, nodeConfigs},
	{asdfStyleRoots, []string{"installs/python/*", "installs/*conda*/*"}, pythonConfigs},
	{asdfStyleRoots, []string{"installs/maven/*", "installs/maven/*/apache-maven*"}, mavenConfigs},
	{asdfStyleRoots, []string{"installs/gradle/*", "installs/gradle/*/gradle-*"}, gradleConfigs},
	{asdfStyleRoots, []string{"installs/ruby/*"}, rubyConfigs},
	{sdkmanRoots, []string{"candidates/maven/*"}, mavenConfigs},
	{sdkmanRoots, []string{"candidates/gradle/*"}, gradleConfigs},
	// These record the index URL that a tool was installed from.
	{[]pathRef{inData("uv/tools"), fromVariable("UV_TOOL_DIR")}, []string{"*"}, []relativeConfig{
		{redact.TOML, "uv-receipt.toml"},
	}},
	{[]pathRef{inHome(".local/pipx"), inData("pipx"), fromVariable("PIPX_HOME")}, []string{"venvs/*"}, []relativeConfig{
		{redact.JSON, "pipx_metadata.json"},
		{redact.PipConfig, "pip.conf"},
	}},
}

// configVariables name files that can be anywhere, including in an automatically granted directory.
var configVariables = []configFile{
	{redact.Npmrc, location{fromVariable("npm_config_userconfig")}},
	{redact.Npmrc, location{fromVariable("NPM_CONFIG_USERCONFIG")}},
	{redact.Npmrc, location{fromVariable("npm_config_globalconfig")}},
	{redact.Npmrc, location{fromVariable("NPM_CONFIG_GLOBALCONFIG")}},
	{redact.PipConfig, location{fromVariable("PIP_CONFIG_FILE")}},
	{redact.TOML, location{fromVariable("UV_CONFIG_FILE")}},
	{redact.TOML, location{fromVariable("MISE_GLOBAL_CONFIG_FILE")}},
	{redact.YAML, location{fromVariable("CONDARC")}},
	{redact.Netrc, location{fromVariable("NETRC")}},
	{redact.KeyValue, location{fromVariable("GOENV")}},
}
