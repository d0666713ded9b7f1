package agentrules

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/internal/taint"
	"github.com/sluice/sluice/policy/textutil"
)

// definitionMarker precedes each definition, and ends the last, so that other output of a start-up file is ignored.
const definitionMarker = "#sluice-definition"

// startupQuery makes an interactive shell print its aliases and functions.
type startupQuery struct{ file, script string }

// Functions whose names start with "_" are for completion.
var startupQueries = map[string]startupQuery{
	"bash": {".bashrc", `for name in $(compgen -a); do echo "$0"; alias -- "$name"; done
		for name in $(compgen -A function -X '_*'); do echo "$0"; declare -f -- "$name"; done; echo "$0"`},
	"zsh": {".zshrc", `for name in ${(k)aliases}; do echo "$0"; alias -L -- "$name"; done
		for name in ${${(k)functions}:#_*}; do echo "$0"; typeset -f -- "$name"; done; echo "$0"`},
}

var assignmentPattern = textutil.LazyRegexp(`([\w-]+)(?:=|: )["']?[^\s"'$]`)

// CaptureStartup runs the user's shell outside the sandbox, as an agent would. It returns the name of that shell's
// start-up file, and a replacement that has only the aliases and functions without secrets.
func CaptureStartup(ctx context.Context, checker *taint.Checker, shell string) (file, script string, _ error) {
	name := filepath.Base(shell)
	query, isKnown := startupQueries[name]
	if !isKnown {
		return "", "", nil
	}
	output, err := checker.RunHelper(ctx, "", name, "-i", "-c", query.script, definitionMarker)
	definitions := strings.Split(output, definitionMarker+"\n")
	if len(definitions) < 3 {
		return "", "", err
	}
	definitions = slices.DeleteFunc(definitions[1:len(definitions)-1], hasSecret)
	// declare -f prints patterns that need extglob.
	return query.file, "shopt -s extglob 2>/dev/null\n" + strings.Join(definitions, ""), nil
}

func hasSecret(definition string) bool {
	for _, match := range assignmentPattern().FindAllStringSubmatch(definition, -1) {
		if redact.IsSecretName(match[1]) {
			return true
		}
	}
	for word := range strings.FieldsSeq(definition) {
		word = strings.Trim(word, `"';`)
		if redacted, isRetained := redact.Variable("word", word, nil); !isRetained || redacted != word {
			return true
		}
	}
	return false
}
