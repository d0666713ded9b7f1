package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// Select returns the running sandbox whose ID or name is selector or, if that is empty, the only one of the project
// at projectRoot. Among sandboxes with the same name it prefers the project's. An error lists the candidates.
func Select(stateDir, selector, projectRoot string) (*Sandbox, error) {
	statuses, failures := queryAll(stateDir, opIdentify)
	var running []Identity
	for _, status := range statuses {
		running = append(running, status.Identity)
	}
	identity, err := selectIdentity(running, selector, projectRoot)
	if len(failures) > 0 && (err != nil || selector == "") {
		// A sandbox that does not respond may be the intended one.
		return nil, &textutil.HintError{Err: failures[0], Hint: "resume it, or select another with --session ID"}
	}
	if err != nil {
		return nil, err
	}
	return &Sandbox{Identity: identity, stateDir: stateDir}, nil
}

func selectIdentity(running []Identity, selector, projectRoot string) (Identity, error) {
	matches := slices.DeleteFunc(slices.Clone(running), func(i Identity) bool {
		if selector == "" {
			return i.IsAgent // the user means its commands
		}
		return i.ID != selector && i.Name != selector
	})
	inProject := slices.DeleteFunc(slices.Clone(matches), func(i Identity) bool { return i.Project != projectRoot })
	if selector == "" || len(inProject) > 0 {
		matches = inProject
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Identity{}, newSelectionError(fmt.Errorf("%d running sandboxes match", len(matches)), matches)
	case selector == "":
		return Identity{}, newSelectionError(errors.New("no sandbox is running in "+projectRoot), running)
	}
	return Identity{}, newSelectionError(fmt.Errorf("no running sandbox has the ID or name %q", selector), running)
}

func newSelectionError(err error, candidates []Identity) error {
	if len(candidates) == 0 {
		return err
	}
	var descriptions []string
	for _, candidate := range candidates {
		descriptions = append(descriptions, candidate.Label()+" in "+candidate.Project)
	}
	return &textutil.HintError{Err: err, Hint: "select one with --session ID: " + strings.Join(descriptions, ", ")}
}
