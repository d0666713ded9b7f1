package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher"
)

// result is the structured content of every tool's result.
type result struct {
	Output   string   `json:"output"`
	Error    string   `json:"error,omitempty"`
	Notices  string   `json:"notices,omitempty"`
	ExitCode *int     `json:"exitCode,omitempty"`
	Status   int      `json:"httpStatus,omitempty"`
	Job      int      `json:"job,omitempty" jsonschema:"the background job, while it runs"`
	Denials  []denial `json:"refusals,omitempty"`
}

type denial struct {
	What   string `json:"what"`
	Rule   string `json:"rule"`
	Source string `json:"source"`
	Fix    string `json:"fix,omitempty"`
}

const maxDenials = 10

func (r *result) addDenials(events ...launcher.Event) {
	for _, e := range events[:min(len(events), maxDenials)] {
		r.Denials = append(r.Denials, denial{
			What: e.Summary(), Rule: e.Reason, Source: e.Source.String(), Fix: e.Advice(),
		})
	}
}

// formatText returns the same information as the result's text content.
func (r *result) formatText() string {
	lines := []string{r.Output, r.Error, r.Notices}
	if r.ExitCode != nil && *r.ExitCode != 0 {
		lines = append(lines, fmt.Sprint("exit status ", *r.ExitCode))
	}
	if r.Job != 0 {
		lines = append(lines, fmt.Sprint("still running as job ", r.Job))
	}
	for _, item := range r.Denials {
		lines = append(lines, "sluice: "+item.What)
		if item.Fix != "" {
			lines = append(lines, "hint for the user: "+item.Fix)
		}
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}
