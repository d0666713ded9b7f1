export CGO_ENABLED := 0

LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# The lab makes namespaces and users, which takes root.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo -E env "PATH=$(PATH)")
AS_ROOT := $(if $(SUDO),-exec '$(SUDO)')

TEST_PACKAGES := bubblewrap curl bind9-dnsutils git iproute2 iptables iputils-ping netcat-openbsd openssl perl procps slirp4netns \
	util-linux mount ca-certificates openssh-server vim-tiny squid winbind tinyproxy-bin microsocks krb5-kdc krb5-user krb5-admin-server heimdal-kcm gh ripgrep jq socat strace wget e2fsprogs
# Releases that are newer than Debian's.
CONDA_PACKAGES := git git-lfs
PREFIX ?= /usr/local
IMAGE ?= localhost/sluice:dev

.PHONY: build install dist image demo test cover stress race fuzz test-tools test-agents test-cloud cluster \
	e2e-container bench lint packages cluster-packages

build:
	go build -trimpath -ldflags=-s -o bin/ ./cmd/...

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/sluice bin/sluice-sh bin/sluice-mcp bin/sluice-upstream bin/sluice-cloud "$(DESTDIR)$(PREFIX)/bin"
	sh packaging/share.sh "$(DESTDIR)$(PREFIX)/share"

dist: build
	sh packaging/dist.sh

image: build
	@sh e2e/install.sh jq mmdebstrap openssl
	mkdir -p dist
	$(SUDO) sh packaging/image.sh dist/sluice-image.tar "$(IMAGE)" bin

demo: build
	@sh e2e/demo.sh

test: packages
	go test $$(go list ./... | grep -v '/e2e$$') $(TESTFLAGS)
	go test $(AS_ROOT) -count=1 ./e2e -skip 'TestTools|TestRealAgents|TestCloud' $(TESTFLAGS)

# Statement coverage of the unit tests, without the end-to-end tests.
cover: packages
	mkdir -p bin
	go test -coverpkg=$$(go list ./... | grep -v /e2e | paste -sd,) -coverprofile=bin/cover.out $$(go list ./... | grep -v /e2e) >/dev/null
	go tool cover -func=bin/cover.out | tail -n 1

stress: packages
	go test $(AS_ROOT) -count=1 -timeout 30m -v ./e2e -run TestStress -stress

race:
	@sh e2e/install.sh gcc libc6-dev
	$(MAKE) test CGO_ENABLED=1 TESTFLAGS=-race

FUZZTIME ?= 2m
fuzz:
	@for package in $$(go list ./... | grep -v /e2e); do for name in $$(go test -list ^Fuzz $$package | grep ^Fuzz); do \
		echo $$name; go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) $$package || exit 1; done; done

test-tools: packages
	@sh e2e/install.sh maven
	@sh e2e/peers.sh pnpm@12.31.0 bun@1.5.0 vite@8.4.6 dotenv@18.0.10
	@sh e2e/peers.sh pnpm9@npm:pnpm@9.15.9 yarn1@npm:yarn@1.22.22 yarn4@npm:@yarnpkg/cli-dist@4.19.0
	@sh e2e/peers.sh husky@9.1.7 lefthook@2.3.3
	@$(SUDO) sh e2e/conda.sh uv mise
	@$(SUDO) sh e2e/conda.sh --name extra poetry gradle dotnet direnv pre-commit ccache sccache
	@sh e2e/install.sh composer ruby-bundler
	@sh e2e/install.sh chromium default-jdk-headless gcc libc6-dev postgresql python3-venv $(if $(shell command -v cargo),,cargo) $(if $(shell command -v npm),,npm)
	@sh e2e/peers.sh @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/server-filesystem@2026.8.31 golang.org/x/tools/gopls@v0.23.0
	go test $(AS_ROOT) -count=1 ./e2e -run TestTools $(TESTFLAGS)

test-agents: packages
	@sh e2e/install.sh tmux python3 zsh
	@sh e2e/peers.sh @anthropic-ai/claude-code@2.1.361 @openai/codex@0.182.0 @google/gemini-cli@0.72.0
	@sh e2e/peers.sh @github/copilot@1.0.102 opencode-ai@1.19.6
	go test $(AS_ROOT) -count=1 -timeout 20m ./e2e -run TestRealAgents $(TESTFLAGS)

test-cloud: cluster-packages
	go test $(AS_ROOT) -count=1 -timeout 30m ./e2e -run TestCloud $(TESTFLAGS)

# Keeps the cluster of test-cloud up, for e2e/cluster/join.sh.
HOLD ?= 1h
cluster: cluster-packages
	go test $(AS_ROOT) -count=1 -timeout 0 -v ./e2e -run TestCloud -hold $(HOLD)

cluster-packages: packages image
	@$(SUDO) sh e2e/cluster/install.sh

e2e-container:
	@sh e2e/install.sh mmdebstrap podman runc
	@$(SUDO) sh e2e/conda.sh $(CONDA_PACKAGES)
	$(SUDO) sh e2e/container.sh $(TEST_PACKAGES) npm

bench: packages
	@sh e2e/install.sh nginx-light
	@sh e2e/install.sh $(if $(shell command -v cargo),,cargo) gcc libc6-dev
	@sh e2e/peers.sh @openai/codex@0.182.0 @microsoft/mxc-sdk@1.0.1 @anthropic-ai/sandbox-runtime@0.0.84 \
		github.com/coder/boundary/cmd/boundary@v0.11.0 pnpm@12.31.0
	go run $(AS_ROOT) ./e2e/bench '$(BENCH)'

lint:
	@test -z "$$(gofmt -l .)" || { echo "gofmt would change:"; gofmt -l .; exit 1; }
	for os in linux darwin windows; do GOOS=$$os go vet ./... || exit 1; done
	go run ./e2e/stylecheck .
	$(or $(shell command -v golangci-lint),go run $(LINT)) run

packages:
	@sh e2e/install.sh $(TEST_PACKAGES) $(if $(shell command -v npm),,npm)
	@$(SUDO) sh e2e/conda.sh $(CONDA_PACKAGES)
