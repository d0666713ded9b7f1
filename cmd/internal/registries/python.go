package registries

import (
	"context"
	"errors"
	"strings"
)

// pipDefaultsScript prints pip's effective indexes. "pip config" omits the default index and its download host.
const pipDefaultsScript = `
import importlib.util
if importlib.util.find_spec("pip"):
    from pip._internal.commands import create_command
    from pip._internal.models.index import PyPI
    options, _ = create_command("install").parse_args([])
    urls = [options.index_url, *options.extra_index_urls]
    if any(url.rstrip("/") == PyPI.simple_url for url in urls):
        urls.append("https://" + PyPI.file_storage_domain)
    print(*urls)
`

func listPipDefaultURLs(ctx context.Context, q *query) ([]string, error) {
	return q.findInOutput(ctx, `(.+)`, "-I", "-c", pipDefaultsScript)
}

func listPipURLs(ctx context.Context, q *query) ([]string, error) {
	output, _, err := q.run(ctx, "config", "list")
	return findValues(`(?m)^[^.]+\.(?:extra-)?index-url='(.*)'`, strings.ReplaceAll(output, `\n`, " ")), err
}

// listUvURLs compiles an empty list of requirements. The result has the default index, but the explicit indexes are
// only in the settings.
func listUvURLs(ctx context.Context, q *query) ([]string, error) {
	settings, settingsErr := q.findInOutput(ctx, `given: Some\(\s*"([^"]+)"`, "pip", "compile", "-", "--show-settings")
	indexes, err := q.findInOutput(ctx, `(?m)^--(?:extra-)?index-url (.+)`,
		"pip", "compile", "-", "--emit-index-url", "--no-header", "--offline", "--no-cache")
	return append(indexes, settings...), errors.Join(settingsErr, err)
}
