#!/bin/sh
# programs.sh DIR builds the programs that the lab runs.
set -eu
export CGO_ENABLED=0
module=github.com/sluice/sluice
go build -trimpath -ldflags=-s -o "$1/" $module/cmd/... $module/e2e/probe $module/e2e/model $module/e2e/embed $module/e2e/attempt
GOARCH=$(go env GOARCH | sed 's/amd64/386/; s/arm64/arm/') go build -trimpath -o "$1/attempt32" $module/e2e/attempt
