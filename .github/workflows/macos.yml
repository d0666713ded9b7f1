name: macOS
on: [push, pull_request]
permissions:
  contents: read
jobs:
  portable:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: 21
      # Homebrew builds gh with the current Go, which reads SSL_CERT_FILE on macOS.
      - run: brew update && brew install gh node
      - run: go test ./fsguard/... ./launcher/... ./proxy/...
      - run: make build && bin/sluice doctor
