package diagnosis

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/discovery"
	"github.com/sluice/sluice/policy/textutil"
)

// checkRegistryToken returns a finding if a package manager on the command line takes a token from the variable name.
func (e *Evidence) checkRegistryToken(name string) []Finding {
	var file string
	var hosts []string
	for _, variable := range e.TokenVariables {
		if variable.Name != name || !e.needsToken(variable) {
			continue
		}
		file = cmp.Or(file, variable.File)
		if variable.Host != "" && !slices.Contains(hosts, variable.Host) {
			hosts = append(hosts, variable.Host)
		}
	}
	if file == "" {
		return nil
	}
	reason := file + " uses $" + name + ", which was removed because it looks like a credential"
	flag := textutil.QuoteWords("--secret", name+"="+cmp.Or(strings.Join(hosts, ","), "HOST"))
	return newFinding(reason, "run with "+flag+" if the token belongs to that registry", nil)
}

// needsToken reports whether a call can fail without variable. Running a script does not contact a registry,
// but Yarn Berry rejects an unset variable in every subcommand.
func (e *Evidence) needsToken(variable discovery.ProjectTokenVariable) bool {
	return slices.ContainsFunc(e.listCalls(variable.Programs...), func(call []string) bool {
		return filepath.Base(variable.File) == ".yarnrc.yml" || !hasArgument(call, "run", "run-script", "test", "start")
	})
}
