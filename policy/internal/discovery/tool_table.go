package discovery

import (
	"time"

	"github.com/sluice/sluice/policy/internal/redact"
)

// tool describes a developer tool. A new tool is one new entry in tools.
type tool struct {
	name string
	// programs select the tool if the command calls one of them.
	programs []string
	// markerFiles select the tool if the project has one of them.
	markerFiles []string
	// homeDirs are replaced with private directories, because the host's contain credentials as well as caches.
	homeDirs []location
	// caches are writable overlays on the host's directories.
	caches []location
	// entryLifetime is set if the tool updates the time of each entry of caches[0] that it uses, and deletes an entry
	// that is older than this.
	entryLifetime time.Duration
	// configs are readable, with their credentials redacted.
	configs []configFile
	outputs []toolOutput
	// redirectVariables and redirectProperties are the environment variables and Java system properties that are set
	// to private directories on a system without mounts.
	redirectVariables  []string
	redirectProperties []string
	// defaultEnv holds variables that are set unless the host has set them.
	defaultEnv []variable
	// configure, if set, adds the grants that depend on more than a location.
	configure func(t *Tools, definition *tool, configs trustedConfigs)
}

type variable struct{ name, value string }

// taskRunners can start any tool, from any directory of the project.
var taskRunners = []string{"make", "gmake", "just", "task", "ninja", "bazel", "pre-commit"}

var composerHome = location{
	fromVariable("COMPOSER_HOME"), inExisting("$CONFIG/composer", ""), inExisting("~/.composer", ""),
	inConfig("composer"),
}

var tools = []tool{
	{
		name:        "Go",
		programs:    []string{"go", "gopls", "golangci-lint", "staticcheck"},
		markerFiles: []string{"go.mod", "go.work"},
		caches: []location{
			{fromVariable("GOCACHE"), fromSetting("GOCACHE"), inCache("go-build")},
			{
				fromVariable("GOMODCACHE"), fromSetting("GOMODCACHE"), inVariable("GOPATH", "pkg/mod"),
				inSetting("GOPATH", "pkg/mod"), inHome("go/pkg/mod"),
			},
			{inVariable("GOPATH", "pkg/sumdb"), inSetting("GOPATH", "pkg/sumdb"), inHome("go/pkg/sumdb")},
		},
		entryLifetime: 5 * 24 * time.Hour,
		configs: []configFile{
			{redact.KeyValue, location{fromVariable("GOENV"), inConfig("go/env")}},
		},
		outputs: []toolOutput{
			{
				kind: outputPrograms,
				location: location{
					fromVariable("GOBIN"), fromSetting("GOBIN"), inVariable("GOPATH", "bin"),
					inSetting("GOPATH", "bin"), inHome("go/bin"),
				},
				writers: []commandPattern{{"go", "install"}},
			},
		},
		redirectVariables: []string{"GOCACHE", "GOMODCACHE", "GOPATH"},
	},
	{
		name:        "netrc",
		programs:    []string{"curl", "wget", "git", "go", "pip", "python", "uv", "poetry"},
		markerFiles: []string{"go.mod", "requirements.txt", "pyproject.toml"},
		configs: []configFile{
			{redact.Netrc, location{fromVariable("NETRC"), inHome(".netrc")}},
		},
	},
	{
		name:        "npm",
		programs:    []string{"npm", "npx", "corepack"},
		markerFiles: []string{"package.json"},
		caches: []location{
			{
				fromVariable("npm_config_cache"), fromVariable("NPM_CONFIG_CACHE"), fromSetting("cache"),
				inHome(".npm"),
			},
			{inCache("node-gyp")},
			{fromVariable("PLAYWRIGHT_BROWSERS_PATH"), inCache("ms-playwright")},
			{inCache("puppeteer")},
			{fromVariable("COREPACK_HOME"), inCache("node/corepack")},
		},
		configs: []configFile{
			{redact.Npmrc, location{
				fromVariable("npm_config_userconfig"), fromVariable("NPM_CONFIG_USERCONFIG"), inHome(".npmrc"),
			}},
		},
		redirectVariables: []string{"npm_config_cache", "npm_config_devdir", "COREPACK_HOME"},
	},
	{
		name:        "pnpm",
		programs:    []string{"pnpm", "pnpx", "pn", "pnx"},
		markerFiles: []string{"pnpm-lock.yaml", "pnpm-workspace.yaml"},
		homeDirs:    []location{{inState("pnpm")}},
		caches: []location{
			{inCache("pnpm")},
			// These have the versions of pnpm that projects select with packageManager.
			{inVariable("PNPM_HOME", "package-manager-store"), inData("pnpm/package-manager-store")},
			{inVariable("PNPM_HOME", ".tools"), inData("pnpm/.tools")},
			{inVariable("PNPM_HOME", "global"), inData("pnpm/global")},
		},
		outputs: []toolOutput{
			{
				kind:     outputInCache,
				location: location{inVariable("PNPM_HOME", "global"), inData("pnpm/global")},
				writers: []commandPattern{
					{"pnpm", "add", "-g"}, {"pnpm", "add", "--global"}, {"pnpm", "remove", "-g"}, {"pnpm", "remove", "--global"},
					{"pnpm", "update", "-g"}, {"pnpm", "update", "--global"},
				},
			},
		},
		configure: (*Tools).pinPnpmStore,
		configs: []configFile{
			{redact.Npmrc, location{inHome(".npmrc")}},
			{redact.Npmrc, location{inConfig("pnpm/rc")}},
			{redact.PnpmConfig, location{
				inVariable("PNPM_CONFIG_HOME", "config.yaml"), inConfig("pnpm/config.yaml"),
			}},
			{redact.Npmrc, location{inVariable("PNPM_CONFIG_HOME", "auth.ini"), inConfig("pnpm/auth.ini")}},
			{redact.Npmrc, location{inHome("Library/Preferences/pnpm/rc")}},
			{redact.PnpmConfig, location{inHome("Library/Preferences/pnpm/config.yaml")}},
			{redact.Npmrc, location{inHome("Library/Preferences/pnpm/auth.ini")}},
		},
		redirectVariables: []string{
			"npm_config_store_dir", "npm_config_cache_dir", "npm_config_state_dir",
			"pnpm_config_store_dir", "pnpm_config_cache_dir", "pnpm_config_state_dir",
		},
	},
	{
		name:        "Yarn",
		programs:    []string{"yarn"},
		markerFiles: []string{"yarn.lock"},
		caches: []location{
			{
				fromVariable("YARN_CACHE_FOLDER"), fromSetting("cache-folder"), fromSetting("cacheFolder"),
				inCache("yarn"),
			},
			{fromVariable("YARN_GLOBAL_FOLDER"), fromSetting("globalFolder"), inHome(".yarn/berry")},
		},
		configs: []configFile{
			{redact.Yarnrc, location{inHome(".yarnrc")}},
			{redact.YarnBerryConfig, location{inHome(".yarnrc.yml")}},
			{redact.Npmrc, location{inHome(".npmrc")}},
		},
		outputs: []toolOutput{
			{
				// Plug'n'Play loads packages from the cache at run time.
				kind: outputInCache,
				location: location{
					inVariable("YARN_GLOBAL_FOLDER", "cache"), inSetting("globalFolder", "cache"),
					inHome(".yarn/berry/cache"),
				},
				usageMarker: ".pnp.cjs",
				writers:     []commandPattern{{"yarn", "add"}, {"yarn", "install"}, {"yarn", "up"}},
			},
		},
		redirectVariables: []string{"YARN_CACHE_FOLDER", "YARN_GLOBAL_FOLDER"},
	},
	{
		name:        "Bun",
		programs:    []string{"bun", "bunx"},
		markerFiles: []string{"bun.lock", "bun.lockb"},
		caches: []location{
			{
				fromVariable("BUN_INSTALL_CACHE_DIR"), inVariable("BUN_INSTALL", "install/cache"),
				inHome(".bun/install/cache"),
			},
		},
		configs: []configFile{
			{redact.Bunfig, location{inHome(".bunfig.toml")}},
			{redact.Npmrc, location{inHome(".npmrc")}},
			{redact.Bunfig, location{inConfig(".bunfig.toml")}},
			{redact.Npmrc, location{inConfig(".npmrc")}},
		},
		redirectVariables: []string{"BUN_INSTALL_CACHE_DIR"},
	},
	{
		name:        "pip",
		programs:    []string{"pip", "python", "pipx", "tox"},
		markerFiles: []string{"requirements.txt", "pyproject.toml", "setup.py", ".pre-commit-config.yaml"},
		caches: []location{
			{fromVariable("PIP_CACHE_DIR"), fromSetting("cache-dir"), inCache("pip")},
		},
		configs: []configFile{
			{redact.PipConfig, location{fromVariable("PIP_CONFIG_FILE"), inConfig("pip/pip.conf")}},
			{redact.PipConfig, location{fromVariable("PIP_CONFIG_FILE"), inHome(".pip/pip.conf")}},
		},
		redirectVariables: []string{"PIP_CACHE_DIR"},
	},
	{
		name:        "uv",
		programs:    []string{"uv", "uvx"},
		markerFiles: []string{"uv.lock"},
		caches: []location{
			{fromVariable("UV_CACHE_DIR"), fromSetting("cache-dir"), inCache("uv")},
		},
		configs: []configFile{
			{redact.TOML, location{fromVariable("UV_CONFIG_FILE"), inConfig("uv/uv.toml")}},
		},
		// The interpreters are not a cache, because a virtual environment in the project links to one.
		outputs: []toolOutput{
			{
				kind:     outputArtifacts,
				location: location{fromVariable("UV_PYTHON_INSTALL_DIR"), inData("uv/python")},
				writers: []commandPattern{
					{"uv", "python", "install"}, {"uv", "python", "uninstall"}, {"uv", "python", "upgrade"},
				},
			},
			{
				// These download an interpreter only if the host has none that matches.
				kind:          outputArtifacts,
				location:      location{fromVariable("UV_PYTHON_INSTALL_DIR"), inData("uv/python")},
				successMarker: ".venv/pyvenv.cfg",
				writers:       []commandPattern{{"uv", "venv"}, {"uv", "sync"}},
			},
		},
		redirectVariables: []string{"UV_CACHE_DIR"},
		// A hard link cannot cross from the cache's mount to the project's.
		defaultEnv: []variable{{"UV_LINK_MODE", "copy"}},
	},
	{
		name:        "uv credentials",
		programs:    []string{"uv", "uvx"},
		markerFiles: []string{"uv.lock"},
		// uv ignores its credentials if it cannot create a lock file.
		homeDirs: []location{{fromVariable("UV_CREDENTIALS_DIR"), inData("uv/credentials")}},
		configs: []configFile{
			{redact.UvCredentials, location{
				inVariable("UV_CREDENTIALS_DIR", "credentials.toml"), inData("uv/credentials/credentials.toml"),
			}},
		},
		redirectVariables: []string{"UV_CREDENTIALS_DIR"},
	},
	{
		name:        "Poetry",
		programs:    []string{"poetry"},
		markerFiles: []string{"poetry.lock"},
		caches: []location{
			{fromVariable("POETRY_CACHE_DIR"), fromSetting("cache-dir"), inCache("pypoetry")},
		},
		configs: []configFile{
			{redact.TOML, location{inConfig("pypoetry/config.toml")}},
		},
		outputs: []toolOutput{
			{
				kind: outputInCache,
				location: location{
					fromVariable("POETRY_VIRTUALENVS_PATH"), inVariable("POETRY_CACHE_DIR", "virtualenvs"),
					inSetting("cache-dir", "virtualenvs"), inCache("pypoetry/virtualenvs"),
				},
				writers: []commandPattern{
					{"poetry", "install"}, {"poetry", "sync"}, {"poetry", "add"}, {"poetry", "remove"},
					{"poetry", "update"},
				},
			},
		},
		redirectVariables: []string{"POETRY_CACHE_DIR"},
	},
	{
		name:        "Cargo",
		programs:    []string{"cargo"},
		markerFiles: []string{"Cargo.toml"},
		homeDirs:    []location{{fromVariable("CARGO_HOME"), inHome(".cargo")}},
		caches: []location{
			{inVariable("CARGO_HOME", "registry"), inHome(".cargo/registry")},
			{inVariable("CARGO_HOME", "git"), inHome(".cargo/git")},
		},
		configs: []configFile{
			{redact.CargoConfig, location{
				inVariable("CARGO_HOME", "config.toml"), inHome(".cargo/config.toml"),
			}},
			{redact.CargoConfig, location{inVariable("CARGO_HOME", "config"), inHome(".cargo/config")}},
			{redact.CargoConfig, location{
				inVariable("CARGO_HOME", "credentials.toml"), inHome(".cargo/credentials.toml"),
			}},
		},
		outputs: []toolOutput{
			{
				kind: outputPrograms,
				location: location{
					inVariable("CARGO_INSTALL_ROOT", "bin"), inVariable("CARGO_HOME", "bin"), inHome(".cargo/bin"),
				},
				writers: []commandPattern{{"cargo", "install"}, {"cargo", "uninstall"}},
			},
			{
				kind: outputArtifacts,
				location: location{
					fromVariable("CARGO_TARGET_DIR"), fromVariable("CARGO_BUILD_TARGET_DIR"),
					fromSetting("target-dir"),
				},
				writers: []commandPattern{{"cargo"}},
			},
		},
		redirectVariables: []string{"CARGO_HOME"},
	},
	{
		name:        "Maven",
		programs:    []string{"mvn", "mvnw"},
		markerFiles: []string{"pom.xml"},
		homeDirs:    []location{{inHome(".m2")}},
		caches: []location{
			{fromSetting("localRepository"), inHome(".m2/repository")},
			{inHome(".m2/wrapper")},
		},
		configs: []configFile{
			{redact.MavenSettings, location{inHome(".m2/settings.xml")}},
			{redact.XML, location{inHome(".m2/toolchains.xml")}},
		},
		outputs: []toolOutput{
			{
				kind:     outputInCache,
				location: location{fromSetting("localRepository"), inHome(".m2/repository")},
				writers: []commandPattern{
					{"mvn", "install"}, {"mvnw", "install"}, {"mvn", "deploy"}, {"mvnw", "deploy"},
					{"mvn", "install:install-file"}, {"mvnw", "install:install-file"},
					{"gradle", "publishToMavenLocal"}, {"gradlew", "publishToMavenLocal"},
				},
			},
		},
		redirectVariables:  []string{"MAVEN_USER_HOME"},
		redirectProperties: []string{"maven.repo.local"},
	},
	{
		name:     "Gradle",
		programs: []string{"gradle", "gradlew"},
		markerFiles: []string{
			"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts",
		},
		homeDirs: []location{{fromVariable("GRADLE_USER_HOME"), inHome(".gradle")}},
		caches: []location{
			{inVariable("GRADLE_USER_HOME", "caches"), inHome(".gradle/caches")},
			{inVariable("GRADLE_USER_HOME", "wrapper"), inHome(".gradle/wrapper")},
			{inVariable("GRADLE_USER_HOME", "jdks"), inHome(".gradle/jdks")},
		},
		configs: []configFile{
			{redact.Properties, location{
				inVariable("GRADLE_USER_HOME", "gradle.properties"), inHome(".gradle/gradle.properties"),
			}},
		},
		redirectVariables: []string{"GRADLE_USER_HOME"},
	},
	{
		name:        "NuGet",
		programs:    []string{"dotnet", "nuget"},
		markerFiles: []string{"global.json", "nuget.config", "NuGet.Config", "Directory.Build.props"},
		homeDirs: []location{
			{inVariable("DOTNET_CLI_HOME", ".nuget"), inHome(".nuget")},
			{inData("NuGet")},
			// The certificate store has private keys.
			{inVariable("DOTNET_CLI_HOME", ".dotnet/corefx"), inHome(".dotnet/corefx")},
		},
		caches: []location{
			{fromVariable("NUGET_PACKAGES"), inVariable("DOTNET_CLI_HOME", ".nuget/packages"), inHome(".nuget/packages")},
			// dotnet writes its first-run markers here, beside the SDK and the global tools.
			{inVariable("DOTNET_CLI_HOME", ".dotnet"), inHome(".dotnet")},
		},
		configs: []configFile{
			{redact.XML, location{
				inVariable("DOTNET_CLI_HOME", ".nuget/NuGet/NuGet.Config"), inHome(".nuget/NuGet/NuGet.Config"),
			}},
		},
		outputs: []toolOutput{
			{
				kind:     outputInCache,
				location: location{inVariable("DOTNET_CLI_HOME", ".dotnet/tools"), inHome(".dotnet/tools")},
				writers: []commandPattern{
					{"dotnet", "tool", "install", "-g"}, {"dotnet", "tool", "install", "--global"},
				},
			},
		},
		redirectVariables: []string{"NUGET_PACKAGES", "DOTNET_CLI_HOME"},
	},
	{
		name:        "Bundler",
		programs:    []string{"bundle", "bundler", "gem", "ruby", "rake", "irb"},
		markerFiles: []string{"Gemfile"},
		homeDirs:    []location{{inHome(".bundle")}},
		caches: []location{
			{fromVariable("GEM_SPEC_CACHE"), inExisting("~/.gem/specs", ""), inData("gem/specs")},
			{fromVariable("BUNDLE_USER_CACHE"), inHome(".bundle/cache")},
			{
				fromVariable("BUNDLE_PATH"), fromSetting("BUNDLE_PATH"), fromVariable("GEM_HOME"),
				inExisting("~/.gem", "ruby"), inData("gem/ruby"),
			},
		},
		configs: []configFile{
			{redact.YAML, location{inHome(".bundle/config")}},
			{redact.YAML, location{inHome(".gemrc")}},
		},
		outputs: []toolOutput{
			{
				kind: outputInCache,
				location: location{
					fromVariable("BUNDLE_PATH"), fromSetting("BUNDLE_PATH"), fromVariable("GEM_HOME"),
					inExisting("~/.gem", "ruby"), inData("gem/ruby"),
				},
				writers: []commandPattern{
					{"bundle", "install"}, {"bundle", "update"}, {"bundle", "add"}, {"gem", "install"},
					{"gem", "update"}, {"gem", "uninstall"},
				},
			},
		},
		redirectVariables: []string{"BUNDLE_USER_CACHE"},
	},
	{
		name:        "Composer",
		programs:    []string{"composer"},
		markerFiles: []string{"composer.json"},
		homeDirs:    []location{composerHome},
		caches: []location{
			{
				fromVariable("COMPOSER_CACHE_DIR"), inVariable("COMPOSER_HOME", "cache"),
				inExisting("~/.composer/cache", ""), inCache("composer"),
			},
		},
		configs: []configFile{
			{redact.JSON, location{
				inVariable("COMPOSER_HOME", "config.json"), inExisting("$CONFIG/composer", "config.json"),
				inHome(".composer/config.json"),
			}},
		},
		outputs: []toolOutput{
			{
				kind:     outputInCache,
				location: composerHome,
				writers:  []commandPattern{{"composer", "global"}},
			},
		},
		redirectVariables: []string{"COMPOSER_HOME", "COMPOSER_CACHE_DIR"},
	},
	{
		name:        "ccache",
		programs:    []string{"ccache", "cc", "gcc", "g++", "c++", "clang", "clang++", "cmake", "meson"},
		markerFiles: []string{"CMakeLists.txt", "meson.build"},
		caches: []location{
			{fromVariable("CCACHE_DIR"), fromSetting("cache_dir"), inExisting("~/.ccache", ""), inCache("ccache")},
		},
		configs: []configFile{
			{redact.KeyValue, location{inConfig("ccache/ccache.conf")}},
		},
		redirectVariables: []string{"CCACHE_DIR"},
	},
	{
		name:     "sccache",
		programs: []string{"sccache", "cargo", "cmake"},
		caches:   []location{{fromVariable("SCCACHE_DIR"), inCache("sccache")}},
		configs: []configFile{
			{redact.TOML, location{inConfig("sccache/config")}},
		},
		redirectVariables: []string{"SCCACHE_DIR"},
	},
	{
		name:              "pre-commit",
		programs:          []string{"pre-commit"},
		markerFiles:       []string{".pre-commit-config.yaml"},
		caches:            []location{{fromVariable("PRE_COMMIT_HOME"), inCache("pre-commit")}},
		redirectVariables: []string{"PRE_COMMIT_HOME"},
	},
	{
		name:        "direnv",
		programs:    []string{"direnv"},
		markerFiles: []string{".envrc"},
		configs: []configFile{
			{redact.TOML, location{inVariable("DIRENV_CONFIG", "direnv.toml"), inConfig("direnv/direnv.toml")}},
		},
		outputs: []toolOutput{
			{
				kind:     outputTrust,
				location: location{inData("direnv")},
				writers:  []commandPattern{{"direnv", "allow"}, {"direnv", "deny"}},
			},
		},
	},
	{
		name:        "mise",
		programs:    []string{"mise"},
		markerFiles: []string{"mise.toml", ".mise.toml"},
		homeDirs:    []location{{inVariable("MISE_STATE_DIR", "tracked-configs"), inState("mise/tracked-configs")}},
		caches:      []location{{fromVariable("MISE_CACHE_DIR"), inCache("mise")}},
		outputs: []toolOutput{
			{
				kind:     outputTrust,
				location: location{inVariable("MISE_STATE_DIR", "trusted-configs"), inState("mise/trusted-configs")},
				writers:  []commandPattern{{"mise", "trust"}},
			},
			{
				kind:     outputPrograms,
				location: location{fromVariable("MISE_DATA_DIR"), inData("mise")},
				writers: []commandPattern{
					{"mise", "install"}, {"mise", "uninstall"}, {"mise", "use"}, {"mise", "upgrade"},
				},
			},
		},
		redirectVariables: []string{"MISE_CACHE_DIR"},
	},
}
