package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/cmd/internal/suggest"
	"github.com/sluice/sluice/launcher/control"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/netrule"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const sessionScopeName = "session"

// allowScope is where `sluice allow` evaluates and adds rules. Each method prints the changes that it makes.
type allowScope interface {
	explainDestination(context.Context, netrule.Destination) (settings.Verdict, error)
	// applyFix applies the fix of denial, which is the verdict on destination.
	applyFix(destination netrule.Destination, denial settings.Verdict) error
	// addRules reports whether additions deny the rest of the internet.
	addRules(additions settings.Fix) (startsAllowlist bool, err error)
	// grantPath adds grant, which the user typed as text, unless the previous verdict allows the access.
	grantPath(p *policy.Policy, grant policy.PathGrant, text string) (previous settings.Verdict, err error)
}

// sessionScope is one running sandbox. It evaluates its own policy, which has flags that no file shows.
type sessionScope struct{ sandbox *control.Sandbox }

func (s sessionScope) explainDestination(_ context.Context, destination netrule.Destination) (settings.Verdict, error) {
	return s.sandbox.Explain(destination)
}

func (s sessionScope) applyFix(_ netrule.Destination, denial settings.Verdict) error {
	_, err := s.addRules(denial.Fix)
	return err
}

func (s sessionScope) addRules(additions settings.Fix) (startsAllowlist bool, err error) {
	startsAllowlist, err = s.sandbox.Grant(additions)
	if err == nil {
		s.printChanges(additions, "")
	}
	return startsAllowlist, err
}

func (s sessionScope) grantPath(_ *policy.Policy, grant policy.PathGrant, _ string) (settings.Verdict, error) {
	previous, err := s.sandbox.GrantPath(grant)
	if err == nil && !previous.Allowed {
		s.printChanges(grant.Fix, ", from the next command")
	}
	return previous, err
}

func (s sessionScope) printChanges(fix settings.Fix, suffix string) {
	for _, edit := range fix.Edits() {
		words := []string{s.sandbox.Label() + ":", string(edit.Op), edit.Key.ShortName(), edit.Value}
		fmt.Println(textutil.Printable("sandbox " + strings.Join(words, " ") + suffix))
	}
}

// fileScope is a settings file.
type fileScope struct {
	scope policy.Scope
	// isExplicit is false without --scope. The fix for a destination then goes to the file that denies it.
	isExplicit bool
}

func (fileScope) explainDestination(ctx context.Context, destination netrule.Destination) (settings.Verdict, error) {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		return settings.Verdict{}, err
	}
	dialer := newDiagnosticDialer(p)
	defer dialer.Close()
	return dialer.Explain(ctx, destination).Verdict, nil
}

func (s fileScope) applyFix(destination netrule.Destination, denial settings.Verdict) error {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		return err
	}
	denyingScope, err := p.SaveScope(denial)
	if err != nil {
		return fmt.Errorf("%s: %w", destination, err)
	}
	if !s.isExplicit {
		s.scope = denyingScope
	}
	if s.scope != denyingScope && !s.canApplyFix(p, denial.Fix) {
		return &textutil.HintError{
			Err:  fmt.Errorf("%s cannot be allowed in that scope: %s", destination, denial.Why()),
			Hint: "leave out --scope, to change the file that denies it",
		}
	}
	return s.saveEdits(p, denial.Fix.Edits())
}

// canApplyFix reports whether fix, for a denial by the other settings file, works in s and denies nothing elsewhere.
func (s fileScope) canApplyFix(p *policy.Policy, fix settings.Fix) bool {
	stored, err := p.ReadStored(policy.UserScope)
	hasAllowlist := err == nil && len(stored.List(settings.AllowedHosts))+len(stored.List(settings.AllowedRequests)) > 0
	return !slices.ContainsFunc(fix.Edits(), func(edit settings.Edit) bool {
		if s.scope == policy.ProjectScope {
			return edit.Op == settings.OpRemove
		}
		// The project's booleans take precedence, and a first allowedHosts entry would restrict every other project.
		return edit.Op != settings.OpAdd || (edit.Key == settings.AllowedHosts && !hasAllowlist)
	})
}

func (s fileScope) addRules(additions settings.Fix) (startsAllowlist bool, err error) {
	p, err := policy.Load(policy.Options{})
	if err != nil {
		return false, err
	}
	if err := s.saveEdits(p, additions.Edits()); err != nil {
		return false, err
	}
	updated, err := policy.Load(policy.Options{})
	return err == nil && policy.BecomesAllowlist(p, updated), err
}

func (s fileScope) grantPath(p *policy.Policy, grant policy.PathGrant, text string) (settings.Verdict, error) {
	previous, err := p.CheckPathGrant(grant)
	if err != nil || previous.Allowed {
		return previous, err
	}
	addition := settings.Edit{Op: settings.OpAdd, Key: pathrule.GrantKey(grant.Access.RequiredLevel())}
	edits, err := suggest.ExpandEdit(p, s.scope, addition, []string{text})
	if err != nil {
		return previous, err
	}
	return previous, s.saveEdits(p, edits)
}

// saveEdits fails for a project file that is not trusted, in which a grant would have no effect.
func (s fileScope) saveEdits(p *policy.Policy, edits []settings.Edit) error {
	if s.scope == policy.ProjectScope && !p.Project.Trusted && pathutil.Exists(p.Source(s.scope).Name) {
		return &textutil.HintError{
			Err:  errors.New(p.Source(s.scope).Name + " is not trusted, so its grants do not apply"),
			Hint: "read the file, and then run sluice trust",
		}
	}
	return saveEdits(p, s.scope, edits)
}
