package policy

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/internal/redact"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// machineKeys describe the user's own machine, and mean something else or nothing on another.
var machineKeys = []settings.Key{
	settings.Enabled, settings.FailIfUnavailable, settings.SSHAgent, settings.PublishPorts,
	settings.ProxyURL, settings.ProxyUser, settings.ProxyPassword, settings.NoProxy, settings.ProxyPAC,
	settings.ExtraCAs, settings.ManagedURL,
}

// ExportSettings returns a settings file that gives a copy of the project the same policy, together with the copy's
// own project file. On the same host it has only what the flags add. It contains no secret.
func (p *Policy) ExportSettings(isSameHost bool) ([]byte, error) {
	document, err := settings.Parse(nil, settings.Source{Origin: settings.FromFile, Name: "the exported settings"})
	for _, entry := range p.listExportedEntries(isSameHost) {
		if err != nil {
			break
		}
		info, _ := entry.Key.Info()
		edit := settings.Edit{Op: settings.OpSet, Key: entry.Key, Value: entry.Text}
		switch info.Type {
		case settings.TypeBool:
			edit.Value = strconv.FormatBool(entry.On)
		case settings.TypeList:
			edit.Op = settings.OpAdd
		}
		document, err = document.Apply(edit, func(settings.Edit) error { return nil }) // Load has validated it
	}
	if err != nil {
		return nil, err
	}
	return document.Format(), nil
}

func (p *Policy) listExportedEntries(isSameHost bool) []settings.Entry {
	var entries []settings.Entry
	for _, info := range settings.Keys {
		if strings.HasPrefix(string(info.Key), "cloud.") || (!isSameHost && slices.Contains(machineKeys, info.Key)) {
			continue
		}
		values := p.Settings.List(info.Key)
		if info.Type != settings.TypeList {
			values = values[max(len(values)-1, 0):]
		}
		for _, entry := range values {
			isInCopy := entry.Source.Origin == settings.FromProject && info.Type == settings.TypeList
			if !isInCopy && (!isSameHost || entry.Source.IsSingleRun() || info.Key.IsPaths()) {
				entries = append(entries, p.exportEntry(entry, isSameHost)...)
			}
		}
	}
	if !isSameHost {
		for _, key := range []settings.Key{settings.AllowedHosts, settings.AllowedLocalHosts} {
			for _, bound := range p.constraints.Allowlists(key) {
				entries = boundEntries(entries, key, bound.Entries)
			}
		}
	}
	return entries
}

func (p *Policy) exportEntry(entry settings.Entry, isSameHost bool) []settings.Entry {
	var texts []string
	switch {
	case entry.Key == settings.PassEnv:
		name, value, _ := strings.Cut(entry.Text, "=")
		texts = []string{name}
		if redacted, isRetained := redact.Variable(name, value, nil); isRetained && redacted == value {
			texts = []string{entry.Text}
		}
	case entry.Key == settings.Secrets: // a file has one entry for each host
		for host := range strings.SplitSeq(strings.TrimPrefix(entry.Text, entry.VariableName()+"="), ",") {
			texts = append(texts, entry.VariableName()+"="+strings.TrimSpace(host))
		}
	case entry.Key.IsPaths():
		texts = p.exportPath(entry, isSameHost)
	default:
		texts = []string{entry.Text}
	}
	entries := slices.Repeat([]settings.Entry{entry}, len(texts))
	for index, text := range texts {
		entries[index].Text = text
	}
	return entries
}

// exportPath makes a path in the project relative to its root, where the copy's commands start.
func (p *Policy) exportPath(entry settings.Entry, isSameHost bool) []string {
	expanded, err := p.Host.ExpandVariables(entry.Text)
	if err != nil {
		return nil // it applies to nothing here either
	}
	path := filepath.Clean(p.Host.Abs(expanded, p.Host.Dir))
	isRelative := !filepath.IsAbs(expanded) && !strings.HasPrefix(expanded, "~")
	if !pathutil.Within(path, p.Project.Root) {
		if isSameHost && entry.Source.IsSingleRun() {
			return []string{settings.EscapePath(path)}
		}
		return nil
	}
	relativePath, _ := filepath.Rel(p.Project.Root, path) // both are absolute
	if strings.HasSuffix(expanded, "/") {
		relativePath += "/"
	}
	texts := []string{settings.EscapePath(relativePath)}
	if isRelative && !strings.HasPrefix(expanded, "..") && entry.Key != settings.ReadWritePaths {
		texts = append(texts, settings.EscapePath(expanded)) // a relative restriction also applies at the root
	}
	return texts
}

// boundEntries limits the entries of key to a managed list, which the other machine does not have.
// Where patterns overlap only in part, it allows less.
func boundEntries(entries []settings.Entry, key settings.Key, bound []settings.Entry) []settings.Entry {
	isAllowlist := key == settings.AllowedHosts
	if isAllowlist && len(bound) == 0 {
		return entries
	}
	hasKey := func(entry settings.Entry) bool {
		return entry.Key == key || (isAllowlist && entry.Key == settings.AllowedRequests)
	}
	own := slices.DeleteFunc(slices.Clone(entries), func(entry settings.Entry) bool { return !hasKey(entry) })
	entries = slices.DeleteFunc(entries, hasKey)
	var kept []settings.Entry
	for _, entry := range own {
		if isCoveredBy(entry, bound) {
			kept = append(kept, entry)
		}
	}
	for _, entry := range bound {
		if (isAllowlist && len(own) == 0) || (len(own) > 0 && isCoveredBy(entry, own)) {
			if !isAllowlist { // a managed allowedHosts also bounds the local hosts
				entry.Key = key
			}
			kept = append(kept, entry)
		}
	}
	if isAllowlist && len(kept) == 0 { // an empty list would allow every host
		kept = append(kept, settings.Entry{Key: settings.AllowOutbound}, settings.Entry{Key: settings.AllowLocalNetwork})
	}
	return append(entries, kept...)
}

// isCoveredBy reports whether list certainly allows all that entry does.
func isCoveredBy(entry settings.Entry, list []settings.Entry) bool {
	if slices.ContainsFunc(list, func(other settings.Entry) bool { return other.Text == entry.Text }) {
		return true
	}
	isWholeHosts := func(other settings.Entry) bool { return !strings.ContainsAny(other.Text, " :") }
	wholeHosts := slices.DeleteFunc(slices.Clone(list), func(other settings.Entry) bool { return !isWholeHosts(other) })
	return len(wholeHosts) > 0 && !strings.ContainsAny(entry.Text, "*/ ") && netrule.MayIntersect(entry, wholeHosts)
}
