package redact

import (
	"strings"

	"github.com/sluice/sluice/policy/gitconfig"
)

func parseGitConfig(text string) (*Document, *SyntaxError) {
	entries, err := gitconfig.Parse([]byte(text))
	if err != nil {
		return nil, &SyntaxError{}
	}
	document := newDocument(func(root *node) string {
		var retained gitconfig.Config
		for index, setting := range root.children {
			entry := entries[index]
			if setting.isReplaced {
				entry.Value = setting.replacement
			}
			if !setting.isRemoved {
				retained = append(retained, entry)
			}
		}
		return retained.String()
	})
	for _, entry := range entries {
		setting := document.root.addChild(scalarNode, entry.Subsection, entry.Section, entry.Name)
		setting.value = entry.Value
	}
	// gitconfig.Parse discards comments. A "#" in a quoted value only causes a redundant check.
	for line := range strings.Lines(text) {
		document.comments = append(document.comments, line[findAny(line, 0, "#;"):])
	}
	return document, nil
}
