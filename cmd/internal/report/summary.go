package report

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sluice/sluice/launcher"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/proxy"
)

const (
	// maxSummaryLines limits the denials, and the failures, that are printed for a run that is not traced.
	maxSummaryLines = 8
	// maxDistinctEvents bounds the memory that a Summary uses.
	maxDistinctEvents = 10_000
)

// Summary collects the distinct denials and failures of a run. It is safe for concurrent use.
type Summary struct {
	mu       sync.Mutex
	denials  eventCounter
	failures eventCounter
}

// RunInfo describes the run that a Summary is printed for.
type RunInfo struct {
	Limitations      []launcher.Limitation
	ProjectUntrusted bool
	Traced           bool
	Failed           bool
}

// eventCounter holds one event for each line of the summary, in order of arrival.
type eventCounter struct {
	events      []launcher.Event
	countByLine map[string]int
	// printedCount is the number of events that have been printed.
	printedCount int
}

// Add records e if it is a denial or a failure.
func (s *Summary) Add(e launcher.Event) {
	if e.Allowed && e.Failure == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Denied() {
		s.denials.add(e)
	} else {
		s.failures.add(e)
	}
}

// Denials returns the distinct denials.
func (s *Summary) Denials() []launcher.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.denials.events)
}

// PrintNewDenials prints the denials that have not been printed. A later summary omits them.
func (s *Summary) PrintNewDenials(stream Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denials.printNew(stream, maxSummaryLines)
}

// Print is [Summary.PrintTo] on standard error.
func (s *Summary) Print(run RunInfo) { s.PrintTo(Stderr(), run) }

// PrintTo writes the summary to stream. Connection failures are printed only if the command failed, because
// it sees a failed captured connection only as a refusal. Failures of sluice itself are always printed.
func (s *Summary) PrintTo(stream Stream, run RunInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lineLimit := maxSummaryLines
	if run.Traced {
		lineLimit = maxDistinctEvents
	}
	s.denials.print(stream, lineLimit)
	s.failures.events = slices.DeleteFunc(s.failures.events, func(e launcher.Event) bool {
		return !run.Failed && e.Failure.Stage != proxy.Overload && e.Failure.Stage != proxy.SettingUp
	})
	s.failures.print(stream, lineLimit)
	for _, limitation := range run.Limitations {
		isPrinted := slices.ContainsFunc(s.denials.events, func(e launcher.Event) bool {
			return e.Reason == limitation.Message
		})
		if (run.Failed || run.Traced) && !isPrinted {
			stream.PrintNotice("note: " + limitation.Message)
		}
	}
	if len(s.denials.events) > 0 && run.ProjectUntrusted {
		stream.PrintNotice("note: " + policy.ProjectFile +
			" is not trusted, so its grants do not apply; read it, and then run sluice trust")
	}
}

// MergeFixes returns the union of the fixes that flags can express, for the denials that Print shows.
func (s *Summary) MergeFixes() settings.Fix {
	denials := s.Denials()
	var merged settings.Fix
	for _, denial := range denials[:min(len(denials), maxSummaryLines)] {
		if denial.Fix.Flags() == nil {
			continue
		}
		for _, change := range denial.Fix {
			if !slices.Contains(merged, change) {
				merged = append(merged, change)
			}
		}
	}
	return merged
}

func (c *eventCounter) add(e launcher.Event) {
	if c.countByLine == nil {
		c.countByLine = map[string]int{}
	}
	line := e.Summary()
	if c.countByLine[line] == 0 {
		if len(c.events) == maxDistinctEvents {
			return
		}
		index := len(c.events)
		if e.Kind == launcher.Limit { // first, because print truncates the list
			index = c.printedCount
		}
		c.events = slices.Insert(c.events, index, e)
	}
	c.countByLine[line]++
}

func (c *eventCounter) print(stream Stream, lineLimit int) {
	c.printNew(stream, lineLimit)
	if len(c.events) > c.printedCount {
		stream.PrintNotice(fmt.Sprintf("and %d more; see sluice log --last", len(c.events)-c.printedCount))
	}
}

func (c *eventCounter) printNew(stream Stream, lineLimit int) {
	for ; c.printedCount < len(c.events); c.printedCount++ {
		e := c.events[c.printedCount]
		if c.printedCount >= lineLimit && e.Kind != launcher.Limit {
			return
		}
		line := e.Summary()
		// DNS events are not counted, because a resolver sends several queries for one lookup.
		if count := c.countByLine[line]; count > 1 && e.Kind == launcher.Network && e.Door != proxy.DNS {
			line += fmt.Sprintf(", %d times", count)
		}
		stream.PrintNotice(line)
		if advice := e.Advice(); e.Denied() && advice != "" {
			stream.PrintHint(advice)
		}
	}
}
