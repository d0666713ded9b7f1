package fsguard

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// stubRegistry makes the planner's only changes on the host. [stub.Registry] documents its methods.
type stubRegistry interface {
	Acquire(path string, kind pathrule.Placeholder) (blocker string, err error)
	LookUp(path string) (isStub, isFile bool)
	ExcludeFromGit(excludeFile, pattern string) error
}

type planInput struct {
	files         *policy.Resolved
	options       Options
	stubs         stubRegistry
	privateCopies quarantine.PrivateCopies
	gitStartDir   string
}

// planner evaluates the path decision at each rule's path, and adds a mount wherever the result differs from
// what the parent mount gives.
type planner struct {
	planInput
	mounts        map[string]*mount.Step
	pins          map[*mount.Step]map[string]bool
	deferredMasks []mount.Step
}

// buildPlan returns the mounts that enforce input.files.
func buildPlan(input planInput) (mount.Plan, error) {
	p := planner{planInput: input, mounts: map[string]*mount.Step{}, pins: map[*mount.Step]map[string]bool{}}
	steps, err := p.buildSteps()
	return mount.Plan{Steps: steps, DeferredMasks: p.deferredMasks, Nested: input.options.Nested}, err
}

var backingOps = map[pathrule.Backing]mount.Op{
	pathrule.BackingGenerated: mount.Generate, pathrule.BackingEmpty: mount.Empty, pathrule.BackingMemory: mount.Memory,
	pathrule.BackingProcesses: mount.Processes, pathrule.BackingTerminals: mount.Terminals,
}

func (p *planner) buildSteps() ([]mount.Step, error) {
	root := &mount.Step{Op: mount.Empty, Path: "/"}
	p.mounts["/"] = root
	hasSamePath := func(a, b *pathrule.Rule) bool { return a.Path == b.Path }
	for _, rule := range slices.CompactFunc(p.files.Paths.Rules(), hasSamePath) {
		if err := p.planPath(rule.Path); err != nil {
			return nil, fmt.Errorf("cannot protect %s (%s): %w", rule.Path, rule.Source, err)
		}
	}
	if err := p.redirectGitFiles(); err != nil {
		return nil, err
	}
	if p.gitStartDir != "" {
		p.addMount(mount.Step{Path: autoexec.GitStartDir, Source: p.gitStartDir, ReadOnly: true})
	}
	for _, link := range p.files.Paths.PinnedLinks() {
		p.pinAncestors(p.findParentMount(link), link)
	}
	if dev := p.mounts["/dev"]; p.options.Terminal != "" && dev != nil && dev.Op == mount.Empty {
		// ttyname(3) searches /dev when /dev/pts does not hold the terminal.
		p.addMount(mount.Step{Path: "/dev/console", Source: p.options.Terminal, Devices: true, ReadOnly: true})
	}
	p.assignPins()
	var steps []mount.Step
	for _, path := range slices.Sorted(maps.Keys(p.mounts)) {
		if !p.mounts[path].IsFileStub { // a directory cannot be mounted on the stub of a full disk
			steps = p.appendPrivateHooks(steps, path)
		}
		steps = append(steps, *p.mounts[path])
	}
	for _, link := range p.files.Paths.Links() {
		if _, _, restriction := p.files.Paths.Lookup(
			link.Path,
		); isSandboxOwned(p.findParentMount(link.Path)) &&
			(restriction == nil || restriction.Level > pathrule.Denied) {
			steps = append(steps, mount.Step{Op: mount.Symlink, Path: link.Path, Source: link.Target})
		}
	}
	if p.mounts[p.files.Dir] == nil && isSandboxOwned(p.findParentMount(p.files.Dir)) {
		steps = append(steps, mount.Step{Op: mount.Mkdir, Path: p.files.Dir})
	}
	return steps, nil
}

// findParentMount returns the mount that contains path.
func (p *planner) findParentMount(path string) *mount.Step {
	for dir := range pathutil.Ancestors(filepath.Dir(path)) {
		if s := p.mounts[dir]; s != nil {
			return s
		}
	}
	return p.mounts["/"]
}

// isSandboxOwned reports whether sluice may create mount points in a mount.
func isSandboxOwned(s *mount.Step) bool {
	return s.Op == mount.Empty || s.Op == mount.Memory || (s.Op == mount.Bind && s.Source != s.Path)
}

// isVolatile reports whether a mount is writable and needs no mount-point stub on the host.
func isVolatile(s *mount.Step) bool { return s.Op == mount.Memory || s.Op == mount.Overlay }

func isWritableDir(s *mount.Step) bool { return s.Op == mount.Bind && !s.ReadOnly }

// toHostPath returns the host's path of path, which is in the bind mount s.
func toHostPath(s *mount.Step, path string) string {
	if s.Source == s.Path {
		return path
	}
	return filepath.Join(s.Source, path[len(s.Path):])
}

func (p *planner) addMount(step mount.Step) {
	parent := p.findParentMount(step.Path)
	step.Create = isSandboxOwned(parent) || isVolatile(parent)
	p.mounts[step.Path] = &step
	if step.ReadOnly {
		p.pinAncestors(parent, filepath.Dir(step.Path))
	}
}

func (p *planner) planPath(path string) error {
	parent := p.findParentMount(path)
	level, grant, restriction := p.files.Paths.Lookup(path)
	switch {
	case parent.Op == mount.Mask:
		return nil
	case level == pathrule.Denied && restriction != nil && restriction.Path == path && parent.Op != mount.Empty:
		return p.addRestriction(mount.Step{Op: mount.Mask, Path: path, ReadOnly: true}, restriction)
	case level == pathrule.Denied:
		return nil
	}
	step := mount.Step{Path: path, Source: p.files.Paths.HostPath(path), ReadOnly: level == pathrule.ReadOnly}
	if op, isVirtual := backingOps[grant.Backing]; isVirtual && grant.Path == path {
		step.Op = op
		step.Content = grant.Content
		if grant.Conceals && parent.Op == mount.Bind {
			step.Watch = toHostPath(parent, path)
			step.HidesHostFile = true
		}
		if grant.Masked { // the host's file may be the mount-point stub of a concurrent run
			return p.addRestriction(step, grant)
		}
		p.addMount(step)
		return nil
	} else if isVirtual {
		return nil
	}
	if grant.Backing == pathrule.BackingCopy {
		step.Watch = path
		step.Content = grant.Content
		step.HidesHostFile = true
	}
	if grant.Backing == pathrule.BackingOverlay && grant.Path == path && !step.ReadOnly {
		step.Op = mount.Overlay
		step.Source = grant.Store
		p.addMount(step)
		return nil
	}
	step.Devices = pathutil.Within(path, "/dev")
	if step.Devices && grant.Source.Origin == settings.FromSystem && os.Geteuid() == 0 {
		step.ReadOnly = true // writes still work, but root cannot chmod the host's node
	}
	if parent.Op == mount.Bind && parent.ReadOnly == step.ReadOnly && toHostPath(parent, path) == step.Source {
		return nil
	}
	if grant.Path != path {
		return p.addRestriction(step, restriction)
	}
	if step.ReadOnly && isWritableDir(parent) && toHostPath(parent, path) == step.Source {
		step.Watch = step.Source
	}
	p.addMount(step)
	return nil
}

// addRestriction mounts step for a restriction, and creates a mount-point stub if its path is missing.
func (p *planner) addRestriction(step mount.Step, restriction *pathrule.Rule) error {
	parent := p.findParentMount(step.Path)
	hostPath := step.Path
	if parent.Op == mount.Bind {
		hostPath = toHostPath(parent, step.Path)
	}
	if parent.Op == mount.Bind && restriction.Source.Origin != settings.FromSystem {
		step.Watch = hostPath
	}
	if !isWritableDir(parent) || restriction.Missing == pathrule.NoPlaceholder {
		if isVolatile(parent) || needsMask(hostPath, restriction) {
			p.addMount(step)
		} else if step.Op == mount.Mask && step.Watch != "" {
			p.deferredMasks = append(p.deferredMasks, step)
		}
		return nil
	}
	blocker, err := p.stubs.Acquire(hostPath, restriction.Missing)
	step.IsStub, step.IsFileStub = p.stubs.LookUp(hostPath)
	if excludeFile, pattern := p.files.FindGitExclusion(hostPath); err == nil && step.IsFileStub && excludeFile != "" {
		err = p.stubs.ExcludeFromGit(excludeFile, pattern)
	}
	if blocker != "" {
		p.pinAncestors(parent, filepath.Join(parent.Path, blocker[len(parent.Source):]))
	} else if err == nil {
		p.addMount(step)
	}
	return err
}

// needsMask reports whether there is anything at path to hide. A system secret
// that its own mode keeps from this user needs no mount.
func needsMask(path string, restriction *pathrule.Rule) bool {
	info, err := os.Lstat(path)
	if err != nil || restriction.Source.Origin != settings.FromSystem {
		return err == nil
	}
	return !errors.Is(unix.Access(path, unix.R_OK), fs.ErrPermission) ||
		(info.IsDir() && unix.Access(path, unix.X_OK) == nil)
}

// pinAncestors prevents the renaming of path and of its ancestors in the mount parent.
// A renamed parent would carry a denied path out of its rule by the next run.
func (p *planner) pinAncestors(parent *mount.Step, path string) {
	if !isWritableDir(parent) {
		return
	}
	for dir := range pathutil.Ancestors(path) {
		if len(dir) <= len(parent.Path) {
			return
		}
		if p.pins[parent] == nil {
			p.pins[parent] = map[string]bool{}
		}
		p.pins[parent][dir] = true
	}
}

func (p *planner) assignPins() {
	for step, pins := range p.pins {
		for _, path := range slices.Sorted(maps.Keys(pins)) {
			if _, err := os.Lstat(toHostPath(step, path)); err == nil && p.mounts[path] == nil {
				step.Pins = append(step.Pins, path)
			}
		}
	}
}
