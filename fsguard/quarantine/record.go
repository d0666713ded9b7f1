package quarantine

import (
	"fmt"
	"slices"
	"time"
)

// Record is one quarantined change.
type Record struct {
	Path    string
	Project string
	Time    time.Time
	// Reason says which program acts on the path.
	Reason string
	// Before is the state that the path was left in, and After the state that the command gave it.
	Before, After Entry
	// IsGitConfig marks a change that is applied key by key, since Git rewrites the file often.
	IsGitConfig bool
	// Shown is set once `sluice review` has printed the change.
	Shown bool
}

// Finding reports a quarantined change to the user.
type Finding struct {
	// Path is the file that changed. It is ProtectedPath or lies under it.
	Path          string
	ProtectedPath string
	Reason        string
	// Detail says what in the file was rejected or where it is now, or is "".
	Detail string
}

// Reporter receives what the user must be told. Its functions may be called from any goroutine.
type Reporter struct {
	OnFinding func(Finding)
	OnError   func(error)
}

// Describe says what was done about the change.
func (f Finding) Describe() string {
	if f.Detail == "" {
		return "the earlier state was restored"
	}
	return f.Detail
}

// maxSeparateFindings is how many files of one protected directory are reported one by one.
const maxSeparateFindings = 3

// groupFindings replaces the findings in a directory that has many, as .husky has, with one for the directory.
func groupFindings(findings []Finding) []Finding {
	counts := map[string]int{}
	for _, finding := range findings {
		if finding.Detail == "" {
			counts[finding.ProtectedPath]++
		}
	}
	var grouped []Finding
	for _, finding := range findings {
		count := counts[finding.ProtectedPath]
		if count > maxSeparateFindings && finding.Detail == "" {
			finding.Path = finding.ProtectedPath
			finding.Detail = fmt.Sprintf("the earlier state of %d files was restored", count)
			if slices.Contains(grouped, finding) {
				continue
			}
		}
		grouped = append(grouped, finding)
	}
	return grouped
}
