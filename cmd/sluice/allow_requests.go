package main

import (
	"github.com/sluice/sluice/cmd/internal/report"
	"github.com/sluice/sluice/policy/settings"
)

const allowlistDescription = "only the internet hosts in allowedRequests and allowedHosts"

func buildAdditions(key settings.Key, values ...string) settings.Fix {
	var additions settings.Fix
	for _, value := range values {
		additions = append(additions, settings.Change{Key: key, Value: value})
	}
	return additions
}

// allowRequests adds request rules to scope, and prints a note if that denies the rest of the internet.
func allowRequests(scope allowScope, additions settings.Fix) error {
	startsAllowlist, err := scope.addRules(additions)
	if startsAllowlist {
		report.PrintNotice("note: commands now reach " + allowlistDescription)
	}
	return err
}
