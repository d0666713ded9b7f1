package namespaces

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy/pathrule"
)

// patternInterval is the period of the search for paths that have come to match a pattern.
const patternInterval = 200 * time.Millisecond

// coverNewMatches restricts each new match until j is released. If it cannot, it kills the sandbox's processes.
func (j *job) coverNewMatches(command *monitoredCommand) {
	coveredLevels := map[string]pathrule.Level{}
	for {
		select {
		case <-j.released:
			return
		case <-time.After(patternInterval):
		}
		rules, err := j.spec.Files.ListNewMatches()
		var steps []mount.Step
		for _, rule := range rules {
			if level, isCovered := coveredLevels[rule.Path]; isCovered && level <= rule.Level {
				continue
			}
			coveredLevels[rule.Path] = rule.Level
			step := mount.Step{Op: mount.Bind, Path: rule.Path, Watch: rule.Path, ReadOnly: true}
			if rule.Level == pathrule.Denied {
				step.Op = mount.Mask
			}
			steps = append(steps, step)
		}
		if err == nil && len(steps) > 0 {
			err = command.adjustMounts(mount.Adjustment{Restrictions: steps})
		}
		if err != nil {
			j.owner.config.ReportError(fmt.Errorf("ending the sandbox, because a pattern cannot be enforced: %w", err))
			command.Kill()
			return
		}
	}
}
