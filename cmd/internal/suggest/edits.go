package suggest

import (
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/settings"
)

// ExpandEdit returns the edits that apply edit's operation to each of values in the settings file of scope, or edit
// itself if there are no values. A path is converted to its stored form, unless the file has it verbatim.
func ExpandEdit(p *policy.Policy, scope policy.Scope, edit settings.Edit, values []string) ([]settings.Edit, error) {
	if len(values) == 0 {
		return []settings.Edit{edit}, nil
	}
	stored, err := p.ReadStored(scope)
	if err != nil {
		return nil, err
	}
	var edits []settings.Edit
	for _, value := range values {
		storedForms := []string{value}
		isStored := slices.ContainsFunc(stored.List(edit.Key), func(entry settings.Entry) bool {
			return entry.Text == value
		})
		if edit.Key.IsPaths() && !isStored {
			storedForms, err = p.PathValues(scope, edit.Key, value)
			if err != nil {
				return nil, err
			}
		}
		if edit.Op == settings.OpRemove {
			storedForms = storedForms[:1]
		}
		for _, storedForm := range storedForms {
			edit.Value = storedForm
			edits = append(edits, edit)
		}
	}
	return edits, nil
}
