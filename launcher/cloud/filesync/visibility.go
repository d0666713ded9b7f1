package filesync

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
)

// restrictionFlags are the flags that a session was created with and that withhold files. The client stores them,
// because a later push has no such flags.
type restrictionFlags struct {
	Dir        string
	Deny, Mask []string
}

// visibility decides which paths a transfer may carry. It is not safe for concurrent use.
type visibility struct {
	root     string
	policies []*policy.Resolved
	// namedPaths are those of --include.
	namedPaths         []string
	isWithheldPath     map[string]bool
	isDirectoryVisible map[string]bool
}

func (o *operation) loadVisibility(workingDir string) (*visibility, error) {
	result := &visibility{
		root:               o.git.directory,
		policies:           []*policy.Resolved{o.resolved},
		namedPaths:         o.includes,
		isWithheldPath:     map[string]bool{},
		isDirectoryVisible: map[string]bool{},
	}
	file := filepath.Join(o.stateDir, o.getBaselineName()+".flags")
	stored, err := loadRecord[restrictionFlags](file)
	if err != nil {
		return nil, err
	}
	if stored.Dir == "" {
		if len(o.Config.Deny)+len(o.Config.Mask) > 0 {
			err = saveRecord(file, restrictionFlags{Dir: workingDir, Deny: o.Config.Deny, Mask: o.Config.Mask})
		}
		return result, err
	}
	options := o.Config.Options
	options.Dir = stored.Dir
	options.Deny = stored.Deny
	options.Mask = stored.Mask
	if !pathutil.Exists(stored.Dir) {
		options.Dir = result.root
	}
	loaded, err := policy.Load(options)
	if err != nil {
		return nil, err
	}
	resolved, err := loaded.Resolve(policy.Command{})
	result.policies = append(result.policies, resolved)
	return result, err
}

// getFilter returns isVisible, or nil if that accepts every path. Callers then skip the search of Git's history.
func (v *visibility) getFilter() func(name string) bool {
	if len(v.isWithheldPath) > 0 {
		return v.isVisible
	}
	for _, files := range v.policies {
		if files.HasPatterns() {
			return v.isVisible
		}
		for rulePath := range files.Paths.RulePaths() {
			name, err := filepath.Rel(v.root, rulePath)
			if err == nil && checkPath(filepath.ToSlash(name)) == nil && !files.ShowsContent(rulePath) {
				return v.isVisible
			}
		}
	}
	return nil
}

// showsContent reports whether commands can read the real content of name.
func (v *visibility) showsContent(name string) bool {
	absolutePath := filepath.Join(v.root, name)
	return !slices.ContainsFunc(v.policies, func(files *policy.Resolved) bool { return !files.ShowsContent(absolutePath) })
}

// isVisible reports whether commands can read name, or the user has named it. Naming a denied directory covers all
// that is in it; naming an allowed one lifts no denial inside it.
func (v *visibility) isVisible(name string) bool {
	if name == "." || slices.Contains(v.namedPaths, name) {
		return true
	}
	for _, directory := range v.namedPaths {
		if isUnderAny(name, []string{directory}) && !v.showsContent(directory) {
			return true
		}
	}
	parent := path.Dir(name)
	isParentVisible, isKnown := v.isDirectoryVisible[parent]
	if !isKnown {
		isParentVisible = v.isVisible(parent)
		v.isDirectoryVisible[parent] = isParentVisible
	}
	return isParentVisible && !v.isWithheldPath[name] && v.showsContent(name)
}

// withholdPath makes name and all under it invisible.
func (v *visibility) withholdPath(name string) {
	v.isWithheldPath[name] = true
	clear(v.isDirectoryVisible)
}
