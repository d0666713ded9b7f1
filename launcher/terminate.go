package launcher

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher/internal/ipc"
	"github.com/sluice/sluice/policy/textutil"
)

// maxReportedNames is how many different process names a notice lists for each signal.
const maxReportedNames = 8

// reportTerminated sends the notice that names the processes that the sandbox ended, if there are any.
func (r *recorder) reportTerminated(processes []ipc.Process) {
	if len(processes) > 0 {
		r.sendNotice(describeTerminated(processes))
	}
}

func describeTerminated(processes []ipc.Process) string {
	terminated := map[string]int{}
	killed := map[string]int{}
	for _, process := range processes {
		if process.Killed {
			killed[process.Name]++
		} else {
			terminated[process.Name]++
		}
	}
	var parts []string
	if len(terminated) > 0 {
		parts = append(parts, formatNameCounts(terminated)+" with SIGTERM")
	}
	if len(killed) > 0 {
		parts = append(parts, formatNameCounts(killed)+" with SIGKILL")
	}
	return "ended processes that were still running: " + strings.Join(parts, "; ")
}

func formatNameCounts(counts map[string]int) string {
	var items []string
	for index, name := range slices.Sorted(maps.Keys(counts)) {
		if index == maxReportedNames {
			items = append(items, fmt.Sprintf("and %d more", len(counts)-index))
			break
		}
		item := textutil.Printable(name)
		if counts[name] > 1 {
			item += fmt.Sprintf(" (%d)", counts[name])
		}
		items = append(items, item)
	}
	return strings.Join(items, ", ")
}
