package policy

import (
	"fmt"

	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// PathGrant is the user's request for access to a path of the host.
type PathGrant struct {
	// Path is absolute.
	Path   string
	Access pathrule.Access
	// Fix has the rules that grant Path and, if that is a symlink, its target.
	Fix settings.Fix
}

// NewPathGrant returns the grant for the path text that the user typed. The path must exist.
func (p *Policy) NewPathGrant(text string, access pathrule.Access) (PathGrant, error) {
	key := pathrule.GrantKey(access.RequiredLevel())
	values, err := p.PathValues(UserScope, key, text)
	if err != nil {
		return PathGrant{}, err
	}
	grant := PathGrant{Access: access}
	for _, value := range values {
		// A running sandbox has another working directory and other variables.
		path, err := p.Host.ExpandPath(value, p.Host.Dir)
		if err != nil {
			return PathGrant{}, err
		}
		if grant.Path == "" {
			grant.Path = path
		}
		grant.Fix = append(grant.Fix, settings.Change{Key: key, Value: settings.EscapePath(path)})
	}
	if !pathutil.Exists(grant.Path) {
		return PathGrant{}, &textutil.HintError{
			Err:  fmt.Errorf("%s does not exist", grant.Path),
			Hint: "create it first, or allow a directory that exists",
		}
	}
	return grant, nil
}

// CheckPathGrant returns the verdict on the access without grant. It fails if the access is still denied with grant.
func (p *Policy) CheckPathGrant(grant PathGrant) (previous settings.Verdict, err error) {
	previous, err = p.decideHostAccess(grant)
	if err != nil || previous.Allowed {
		return previous, err
	}
	if err := p.CheckFix(grant.Fix); err != nil {
		return previous, err
	}
	extended, err := p.With(grant.Fix)
	if err != nil {
		return previous, err
	}
	verdict, err := extended.decideHostAccess(grant)
	if err != nil || verdict.Allowed {
		return previous, err
	}
	err = fmt.Errorf("%s cannot be allowed: %s", grant.Path, verdict.Why())
	if hint := verdict.Hint(""); hint != "" {
		err = &textutil.HintError{Err: err, Hint: hint}
	}
	return previous, err
}

// decideHostAccess denies a write that would change only the sandbox's private copy of the path.
func (p *Policy) decideHostAccess(grant PathGrant) (settings.Verdict, error) {
	resolved, err := p.Resolve(Command{})
	if err != nil {
		return settings.Verdict{}, err
	}
	decision := resolved.Decide(grant.Path, grant.Access.RequiredLevel())
	if decision.Allowed && grant.Access != pathrule.AccessRead && !resolved.Paths.IsWritableOnHost(decision.Path) {
		decision.Allowed = false
		decision.Reason = "writes to it are private to the sandbox"
	}
	return decision.Verdict, nil
}

// CheckFix returns an error if [Policy.With] would ignore a change of fix,
// because the managed settings forbid it or because it removes an entry of a file.
func (p *Policy) CheckFix(fix settings.Fix) error {
	for index, edit := range fix.Edits() {
		if source := fix[index].RemoveFrom; source != nil && source.Origin != settings.FromFlag {
			return &textutil.HintError{
				Err:  fmt.Errorf("a session cannot override %s in %s", edit.Key.ShortName(), source.Position()),
				Hint: fix[index : index+1].String(),
			}
		}
		if err := p.constraints.CheckEdit(edit); err != nil {
			return err
		}
	}
	return nil
}

// BecomesAllowlist reports whether before allows an internet host that no rule names, and after does not.
func BecomesAllowlist(before, after *Policy) bool {
	unlisted := netrule.Destination{Protocol: netrule.TCP, Name: "unlisted.example", Port: netrule.DefaultPort("https")}
	return before.Network.DecideUnresolved(unlisted).Allowed && !after.Network.DecideUnresolved(unlisted).Allowed
}
