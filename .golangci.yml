version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, lll, misspell, unconvert, usestdlibvars]
  settings:
    # The import order of docs/architecture.md. Each rule lists all that its packages may import from this module.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files:
            - '${config-path}/policy/textutil/*.go'
            - '${config-path}/policy/pathutil/*.go'
            - '${config-path}/policy/lockwait/*.go'
            - '${config-path}/policy/gitconfig/*.go'
            - '${config-path}/policy/internal/shellparse/*.go'
            - '!$test'
          deny: &module [{pkg: github.com/sluice/sluice, desc: it breaks the import order}]
        settings:
          list-mode: lax
          files:
            - '${config-path}/policy/settings/*.go'
            - '${config-path}/policy/hostenv/*.go'
            - '${config-path}/policy/gitrepo/*.go'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/policy/textutil
            - github.com/sluice/sluice/policy/pathutil
            - github.com/sluice/sluice/policy/hostenv/xdg
        destination-decision:
          list-mode: lax
          files:
            - '${config-path}/policy/netrule/*.go'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/policy/settings
            - github.com/sluice/sluice/policy/textutil
        path-decision:
          list-mode: lax
          files:
            - '${config-path}/policy/pathrule/*.go'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/policy/settings
            - github.com/sluice/sluice/policy/pathutil
        policy:
          list-mode: lax
          files:
            - '${config-path}/policy/**'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/policy
        netns:
          list-mode: lax
          files:
            - '${config-path}/netns/**'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/netns
            - github.com/sluice/sluice/policy/netrule
        proxy:
          list-mode: lax
          files:
            - '${config-path}/proxy/**'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/proxy
            - github.com/sluice/sluice/policy
        fsguard:
          list-mode: lax
          files:
            - '${config-path}/fsguard/**'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/fsguard
            - github.com/sluice/sluice/policy
        launcher:
          list-mode: lax
          files:
            - '${config-path}/launcher/**'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/launcher
            - github.com/sluice/sluice/fsguard
            - github.com/sluice/sluice/netns
            - github.com/sluice/sluice/proxy
            - github.com/sluice/sluice/policy
        backends:
          list-mode: lax
          files:
            - '${config-path}/launcher/internal/**'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/launcher/
            - github.com/sluice/sluice/fsguard
            - github.com/sluice/sluice/netns
            - github.com/sluice/sluice/proxy
            - github.com/sluice/sluice/policy
        init-process:
          list-mode: lax
          files:
            - '${config-path}/launcher/internal/sandboxinit/*.go'
            - '${config-path}/launcher/internal/ipc/*.go'
            - '${config-path}/fsguard/mount/*.go'
            - '${config-path}/netns/nssetup/*.go'
            - '!$test'
          deny: *module
          allow:
            - github.com/sluice/sluice/launcher/internal
            - github.com/sluice/sluice/launcher/prefork
            - github.com/sluice/sluice/fsguard/mount
            - github.com/sluice/sluice/fsguard/internal
            - github.com/sluice/sluice/netns/nssetup
            - github.com/sluice/sluice/policy/lockwait
            - github.com/sluice/sluice/policy/pathutil
    errcheck:
      # Where closing can lose data, the code checks it.
      exclude-functions: [golang.org/x/sys/unix.Close]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and the lab contain shell text, which cannot be wrapped.
      - {linters: [lll], path: '(^e2e/|_test\.go$)'}
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
formatters:
  enable: [gofmt, golines]
  settings:
    golines:
      max-len: 120
      tab-len: 1
      reformat-tags: false
