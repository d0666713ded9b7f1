package fsguard

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/internal/idmap"
	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/textutil"
)

// remapOwners keeps another user's checkout writable for root. The command has no
// capability to override file modes, so the checkout is mounted with its owner and
// root exchanged, and what the command creates there belongs to that owner.
func (g *Guard) remapOwners() error {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, step := range g.Plan.Steps {
		var stat unix.Stat_t
		if step.Op != mount.Bind || step.Devices || unix.Lstat(step.Source, &stat) != nil || stat.Uid == 0 {
			continue
		}
		isMapped := slices.ContainsFunc(g.Plan.Remapped, func(dir string) bool { return pathutil.Within(step.Source, dir) })
		hasWritableMount := slices.ContainsFunc(g.Plan.Steps, func(other mount.Step) bool {
			return isWritableDir(&other) && pathutil.Within(other.Source, step.Source)
		})
		if isMapped || !hasWritableMount {
			continue
		}
		tree, err := idmap.CloneWithOwnerAsRoot(step.Source, int(stat.Uid), int(stat.Gid))
		if err != nil {
			return &textutil.HintError{
				Err: fmt.Errorf(
					"%s belongs to user %d, and its file system cannot show it as root's: %w",
					step.Source,
					stat.Uid,
					err,
				),
				Hint: "run sluice as that user, or give the directory to root",
			}
		}
		g.Plan.Remapped = append(g.Plan.Remapped, step.Source)
		g.Remapped = append(g.Remapped, tree)
	}
	return nil
}
