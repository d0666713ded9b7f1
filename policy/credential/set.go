package credential

import (
	"context"

	"github.com/sluice/sluice/policy/settings"
)

// Set collects the credentials of one command. The zero value is empty.
type Set struct {
	List []*Credential
	// SecretValues are the secrets that are known at launch, which must not occur in the command's environment.
	SecretValues []string
	// DisabledScopes belong to credentials that the settings disable. No token from another file may be bound to them.
	DisabledScopes []Scope
}

// Add appends a credential to the list.
func (s *Set) Add(added *Credential) { s.List = append(s.List, added) }

// Bind returns a credential for the known secret value. It is added to the list only if it has a scope.
func (s *Set) Bind(name string, source settings.Source, value string, scopes ...Scope) *Credential {
	bound := &Credential{
		Name:        name,
		Source:      source,
		Scopes:      scopes,
		Placeholder: NewPlaceholder(name, value),
		Fetch:       func(context.Context, Scope) (Secret, error) { return Secret{Value: value}, nil },
	}
	s.SecretValues = append(s.SecretValues, value)
	if len(scopes) > 0 {
		s.Add(bound)
	}
	return bound
}
