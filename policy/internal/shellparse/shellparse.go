// Package shellparse lists the programs that a command line calls, including those in shell text, without running it.
// The result is a heuristic for discovery and reports, and is not a security boundary.
package shellparse

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxDepth bounds the nesting of shells and wrappers.
	maxDepth = 8
	// The limits of [SummarizePrograms].
	maxSummaryPrograms   = 4
	maxSummaryNameLength = 40
)

var (
	shells = []string{"sh", "bash", "dash", "zsh", "ksh"}
	// plumbingBuiltins surround the commands that agents run, and would fill every summary.
	plumbingBuiltins = []string{
		"source", "builtin", "true", "false", ":", "[", "break", "eval", "exec", "exit", "export", "pwd", "setopt", "shopt",
		"trap", "unset", "set", "command",
	}
	// wrappers run the command that follows their own options.
	wrappers = []string{
		"env", "time", "timeout", "nice", "nohup", "exec", "command", "xargs", "stdbuf", "setsid", "watch", "ionice",
	}
)

// ListCalls returns the argument list of each simple command in args, starting with args itself. A redirection is
// returned as {operator, target}. A word whose value is known only at run time is "".
func ListCalls(args []string) [][]string { return appendCalls(nil, args, 0) }

// ProgramName returns the name of a call's program without its directory and version suffix.
func ProgramName(call []string) string {
	return strings.TrimRight(filepath.Base(call[0]), "0123456789.")
}

// SummarizePrograms returns the first few distinct programs that args calls, separated by commas.
func SummarizePrograms(args []string) string {
	var names []string
	calls := ListCalls(args)
	if others := slices.DeleteFunc(slices.Clone(calls), isPlumbing); slices.ContainsFunc(others, isProgramCall) {
		calls = others
	}
	for i, call := range calls {
		name := filepath.Base(call[0])
		isEnclosingShell := i+1 < len(calls) && slices.Contains(shells, name)
		isProgram := !strings.ContainsAny(name[:1], "<>&.")
		if isProgram && !isEnclosingShell && len(names) < maxSummaryPrograms && !slices.Contains(names, name) {
			names = append(names, name[:min(len(name), maxSummaryNameLength)])
		}
	}
	return strings.Join(names, ",")
}

func isPlumbing(call []string) bool { return slices.Contains(plumbingBuiltins, call[0]) }

func isProgramCall(call []string) bool {
	name := filepath.Base(call[0])
	return !strings.ContainsAny(name[:1], "<>&.") && !slices.Contains(shells, name)
}

func appendCalls(calls [][]string, args []string, depth int) [][]string {
	if len(args) == 0 || depth > maxDepth {
		return calls
	}
	calls = append(calls, args)
	switch name := filepath.Base(args[0]); {
	case IsWrapper(name):
		if index := slices.IndexFunc(args[1:], isWrappedProgram); index >= 0 {
			return appendCalls(calls, args[1+index:], depth+1)
		}
	case slices.Contains(shells, name):
		index := slices.IndexFunc(args, isCommandOption)
		for index >= 0 && index+2 < len(args) && isShortOption(args[index+1]) { // as in zsh -c -l TEXT
			index++
		}
		if index < 0 || index+1 == len(args) {
			return appendCalls(calls, args[1:], depth+1) // a script
		}
		return appendShellCalls(calls, args[index+1], depth+1)
	case name == "eval":
		return appendShellCalls(calls, strings.Join(args[1:], " "), depth+1)
	}
	return calls
}

// isWrappedProgram reports whether a wrapper's argument is not an option, a number, an assignment or xargs's "{}".
func isWrappedProgram(arg string) bool {
	return arg != "" && !strings.ContainsAny(arg[:1], "-{0123456789") && !strings.Contains(arg, "=")
}

func isShortOption(arg string) bool { return len(arg) == 2 && arg[0] == '-' }

// isCommandOption reports whether a shell's argument is -c, alone or in a group such as -lc.
func isCommandOption(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "c")
}

func appendShellCalls(calls [][]string, text string, depth int) [][]string {
	// A shell also runs the statements before a syntax error.
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			continue
		}
		syntax.Walk(statement, func(node syntax.Node) bool {
			switch node := node.(type) {
			case *syntax.CallExpr:
				words := make([]string, len(node.Args))
				for i, word := range node.Args {
					words[i], _ = evaluateLiteral(word.Parts)
				}
				calls = appendCalls(calls, words, depth)
			case *syntax.Redirect:
				if target, isLiteral := evaluateLiteral(node.Word.Parts); isLiteral && node.Hdoc == nil {
					calls = append(calls, []string{node.Op.String(), target})
				}
			}
			return true
		})
	}
	return calls
}

// evaluateLiteral returns the value of a word that has no expansion other than a leading $HOME, which becomes "~".
func evaluateLiteral(parts []syntax.WordPart) (text string, isLiteral bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += strings.ReplaceAll(part.Value, `\`, "")
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			quoted, isLiteral := evaluateLiteral(part.Parts)
			if !isLiteral {
				return "", false
			}
			text += quoted
		case *syntax.ParamExp:
			if text != "" || part.Param == nil || part.Param.Value != "HOME" {
				return "", false
			}
			text = "~"
		default:
			return "", false
		}
	}
	return text, true
}

// IsWrapper reports whether the program named name runs the command in its arguments.
func IsWrapper(name string) bool { return slices.Contains(wrappers, name) }
