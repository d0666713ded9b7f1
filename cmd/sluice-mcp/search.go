package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy/textutil"
)

type grepInput struct {
	Pattern    string `json:"pattern" jsonschema:"a regular expression"`
	Path       string `json:"path,omitempty" jsonschema:"a file or directory; the project by default"`
	Glob       string `json:"glob,omitempty" jsonschema:"search only files that match, such as *.go"`
	IgnoreCase bool   `json:"ignoreCase,omitempty"`
}

func searchContents(ctx context.Context, session *launcher.Session, in grepInput) (result, error) {
	args := []string{"--line-number", "--max-columns=500", "--max-columns-preview", "--regexp=" + in.Pattern}
	if in.IgnoreCase {
		args = append(args, "--ignore-case")
	}
	return runRipgrep(ctx, session, args, in.Glob, in.Path)
}

type globInput struct {
	Pattern string `json:"pattern" jsonschema:"such as **/*.go"`
	Path    string `json:"path,omitempty" jsonschema:"the directory; the project by default"`
}

func listMatchingFiles(ctx context.Context, session *launcher.Session, in globInput) (result, error) {
	return runRipgrep(ctx, session, []string{"--files"}, in.Pattern, in.Path)
}

func runRipgrep(ctx context.Context, session *launcher.Session, args []string, glob, path string) (result, error) {
	path = cmp.Or(path, ".")
	info, err := session.Stat(path)
	if err != nil {
		return result{}, err
	}
	if glob != "" {
		args = append(args, "--glob="+glob)
	}
	// A glob with a slash is matched relative to ripgrep's working directory.
	dir := path
	target := "."
	if !info.IsDir() {
		dir = ""
		target = session.Policy().Host.Abs(path, ".")
	}
	args = slices.Concat(
		[]string{"rg", "--no-config", "--no-messages", "--hidden"},
		args,
		[]string{"--glob=!.git", "--", target},
	)
	j, err := startJob(ctx, session, defaultTimeout, args, func(cmd *launcher.Cmd) { cmd.Dir = dir })
	if execErr, ok := errors.AsType[*launcher.ExecError](err); ok && execErr.NotFound {
		return result{}, &textutil.HintError{Err: err, Hint: "install ripgrep"}
	}
	if err != nil {
		return result{}, err
	}
	r, err := j.waitForResult()
	r.Denials = nil
	if r.ExitCode == nil {
		return r, err
	}
	// ripgrep exits with 1 for no match, and with 2 both for an invalid pattern and after skipping a denied file.
	hasMatches := strings.HasPrefix(r.Output, "./") || (!info.IsDir() && *r.ExitCode == 0)
	if *r.ExitCode <= 2 && (r.Output == "" || hasMatches) {
		r.ExitCode = nil
		r.Output = cmp.Or(r.Output, "no matches")
	}
	return r, err
}
