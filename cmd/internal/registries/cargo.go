package registries

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// cargoDefaultSource is the name that Cargo's configuration has for the default registry.
const cargoDefaultSource = "crates-io"

func listCargoURLs(ctx context.Context, q *query) ([]string, error) {
	// "cargo config" is an unstable command.
	q.variables = []string{"RUSTC_BOOTSTRAP=1"}
	output, _, err := q.run(ctx, "config", "get", "-Zunstable-options", "--format=json")
	if err != nil {
		return nil, err
	}
	urls, usesDefault, err := parseCargoConfig(output)
	if err != nil {
		return nil, err
	}
	// That output omits the environment.
	variables := strings.Join(q.host.listTrustedVariables(), "\n")
	urls = append(urls, findValues(`(?m)^CARGO_REGISTRIES_\w+_INDEX=(.+)`, variables)...)
	for index, text := range urls {
		urls[index] = strings.TrimPrefix(text, "sparse+")
	}
	if !usesDefault {
		return urls, nil
	}
	defaults, err := listCargoDefaultURLs(ctx, q)
	return append(urls, defaults...), err
}

func parseCargoConfig(output string) (urls []string, usesDefault bool, err error) {
	var config struct {
		Registries map[string]struct{ Index string }
		Source     map[string]struct {
			Registry    string
			ReplaceWith string `json:"replace-with"`
		}
	}
	if err := json.Unmarshal([]byte(output), &config); err != nil {
		return nil, false, fmt.Errorf("parse the output of cargo config get: %w", err)
	}
	for _, registry := range config.Registries {
		urls = append(urls, registry.Index)
	}
	for _, source := range config.Source {
		if source.ReplaceWith == "" {
			urls = append(urls, source.Registry)
		}
	}
	return urls, config.Source[cargoDefaultSource].ReplaceWith == "", nil
}

// listCargoDefaultURLs reads the default index from the error of a download, the only output that has it. The download
// fails before it connects, because the proxy's scheme does not exist.
func listCargoDefaultURLs(ctx context.Context, q *query) ([]string, error) {
	emptyHome, err := q.host.createTempDirectory(nil)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(emptyHome)
	q.variables = []string{
		"CARGO_HOME=" + emptyHome, "CARGO_HTTP_PROXY=none://none", "no_proxy=", "NO_PROXY=", "CARGO_NET_RETRY=0",
		"CARGO_NET_OFFLINE=false", "CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse", "CARGO_TERM_COLOR=never",
	}
	_, stderr, err := q.run(ctx, "info", "sluice-query", "--registry", cargoDefaultSource)
	urls := findValues("`(https://[^`]+/)config\\.json`", stderr)
	if len(urls) == 0 {
		return nil, errors.Join(errors.New("the default index is not in Cargo's output"), err)
	}
	return urls, nil
}
