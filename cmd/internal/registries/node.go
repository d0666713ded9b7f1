package registries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const npmRegistryPattern = `"(?:@[^"]+:)?registry": *"([^"]+)"`

func listNpmURLs(ctx context.Context, q *query) ([]string, error) {
	return q.findInOutput(ctx, npmRegistryPattern, "config", "list", "--json")
}

// listYarnURLs asks for the version first: Yarn 1 and its successors share no command that lists registries.
func listYarnURLs(ctx context.Context, q *query) ([]string, error) {
	version, _, err := q.run(ctx, "--version")
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(version, "1.") {
		return q.findInOutput(ctx, npmRegistryPattern, "config", "list", "--json", "--offline")
	}
	defaults, defaultErr := q.findInOutput(ctx, `(.+)`, "config", "get", "npmRegistryServer")
	scoped, scopeErr := q.findInOutput(ctx, `"npmRegistryServer": *"([^"]+)"`, "config", "get", "npmScopes", "--json")
	return append(defaults, scoped...), errors.Join(defaultErr, scopeErr)
}

// listBunURLs reads the scopes from Bun's files, because Bun has no command that prints its configuration.
func listBunURLs(ctx context.Context, q *query) ([]string, error) {
	var scoped []string
	for _, path := range slices.Concat(bunFiles, npmFiles) {
		text, err := q.host.readConfigFile(path)
		if err != nil {
			return nil, err
		}
		if slices.Contains(npmFiles, path) {
			scoped = append(scoped, findValues(`(?m)^\s*@[^:\s]+:registry\s*=\s*["']?([^\s"']+)`, text)...)
			continue
		}
		urls, err := parseBunScopeURLs(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", q.host.expandPath(path), err)
		}
		scoped = append(scoped, urls...)
	}
	for index, text := range scoped {
		scoped[index] = os.Expand(text, q.host.getVariable)
	}
	defaults, err := listBunDefaultURLs(ctx, q)
	return append(defaults, scoped...), err
}

// listBunDefaultURLs uses the only offline command that prints the registry: a dry run for an empty package. That
// requires some token, and sends nothing.
func listBunDefaultURLs(ctx context.Context, q *query) ([]string, error) {
	directory, err := q.host.createTempDirectory(map[string]string{
		"package.json": `{"name": "sluice-query", "version": "0.0.0"}`,
	})
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	q.directory = directory
	q.variables = []string{"BUN_CONFIG_TOKEN=unused"}
	return q.findInOutput(ctx, `(?m)^Registry: (.+)`, "publish", "--dry-run", "--ignore-scripts")
}

// parseBunScopeURLs parses a bunfig.toml, in which a scope is a URL or a table with one.
func parseBunScopeURLs(text string) ([]string, error) {
	var config struct {
		Install struct{ Scopes map[string]any }
	}
	if err := toml.Unmarshal([]byte(text), &config); err != nil {
		return nil, err
	}
	var urls []string
	for _, scope := range config.Install.Scopes {
		if table, isTable := scope.(map[string]any); isTable {
			scope = table["url"]
		}
		if location, isString := scope.(string); isString {
			urls = append(urls, location)
		}
	}
	return urls, nil
}
