package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/launcher/control"
)

// maxListedItems bounds each list of a sandbox in text output. JSON output is complete.
const maxListedItems = 8

// PrintSandboxes prints a section for each of statuses. now is the reference for the durations.
func (p *Printer) PrintSandboxes(statuses []control.Status, now time.Time) {
	if len(statuses) == 0 {
		p.PrintLine("No sandbox is running.")
	}
	for _, status := range statuses {
		p.PrintHeading(fmt.Sprintf("%s  %s  up %s", status.Label(), status.Project, formatAge(status.Started, now)))
		if !status.Sandboxed {
			p.PrintRow("state", "NOT sandboxed")
		}
		var commands, connections, denials []string
		for _, command := range status.Commands {
			commands = append(commands, command.Programs)
		}
		for _, connection := range status.Connections {
			description := fmt.Sprintf("%s %s", connection.Inbound, connection.Destination)
			connections = append(connections, appendCount(description, connection.Count))
		}
		for _, denial := range slices.Backward(status.Denials) {
			denials = append(denials, formatAge(denial.Time, now)+" ago: "+appendCount(denial.Summary(), denial.Count))
		}
		if len(commands) == 0 {
			commands = []string{"none"}
		}
		p.printItems("commands", commands)
		if len(status.Processes) > 0 {
			p.PrintRow("memory", describeMemory(status))
		}
		p.printItems("ports", describePorts(status))
		p.printItems("connections", connections)
		p.printItems("denials", denials)
	}
}

// printItems prints one row for each item, with label in the first.
func (p *Printer) printItems(label string, items []string) {
	for _, item := range truncateItems(items) {
		p.PrintRow(label, item)
		label = ""
	}
}

func truncateItems(items []string) []string {
	if len(items) <= maxListedItems {
		return items
	}
	return append(items[:maxListedItems:maxListedItems], fmt.Sprintf("and %d more", len(items)-maxListedItems))
}

func formatAge(start, now time.Time) string { return now.Sub(start).Round(time.Second).String() }

func formatMemory(byteCount int64) string { return fmt.Sprintf("%.1f MiB", float64(byteCount)/(1<<20)) }

func appendCount(text string, count int) string {
	if count > 1 {
		return fmt.Sprintf("%s (x%d)", text, count)
	}
	return text
}

func describeMemory(status control.Status) string {
	var groups []string
	for _, group := range status.Processes {
		groups = append(groups, appendCount(group.Name, group.Count)+" "+formatMemory(group.MemoryBytes))
	}
	return formatMemory(status.MemoryBytes) + ": " + strings.Join(truncateItems(groups), ", ")
}

func describePorts(status control.Status) []string {
	var descriptions []string
	isPublished := map[uint16]bool{}
	for _, mapping := range status.PublishedPorts {
		isPublished[mapping.SandboxPort] = true
		description := fmt.Sprintf("%d, published on localhost:%d", mapping.SandboxPort, mapping.HostPort)
		if !slices.Contains(status.ListeningPorts, mapping.SandboxPort) {
			description += ", nothing listens"
		}
		descriptions = append(descriptions, description)
	}
	for _, port := range status.ListeningPorts {
		if !isPublished[port] {
			descriptions = append(descriptions, fmt.Sprintf("%d, not published", port))
		}
	}
	return descriptions
}

// FormatScreen returns the output that replaces the content of a terminal that has height rows with text.
// Lines are cut at the right margin, and the cursor stays on the screen, so nothing scrolls.
func FormatScreen(text string, height int) string {
	const (
		cursorHome  = "\x1b[H"
		eraseBelow  = "\x1b[J"
		disableWrap = "\x1b[?7l"
		enableWrap  = "\x1b[?7h"
	)
	lines := slices.Collect(strings.Lines(text))
	if visibleCount := height - 2; visibleCount > 0 && len(lines) > visibleCount+1 {
		lines = append(lines[:visibleCount], fmt.Sprintf("and %d more lines\n", len(lines)-visibleCount))
	}
	return cursorHome + eraseBelow + disableWrap + strings.Join(lines, "") + enableWrap
}
