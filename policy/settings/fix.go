package settings

import (
	"strings"

	"github.com/sluice/sluice/policy/textutil"
)

// Change is one edit to the settings: it sets a boolean to true, adds an item to a
// list, or removes one.
type Change struct {
	Key   Key    `json:"key"`
	Value string `json:"value,omitempty"`
	// RemoveFrom is the source that holds the item to remove.
	RemoveFrom *Source `json:"removeFrom,omitempty"`
}

// Fix is the smallest set of changes that allows a denied access. It is empty if the user cannot allow it.
type Fix []Change

// Flags returns the arguments that apply the fix to one run, or nil if a change
// is a removal or its key has no flag.
func (f Fix) Flags() []string {
	var args []string
	for _, c := range f {
		info, _ := c.Key.Info()
		if c.RemoveFrom != nil || info.Flag == "" {
			return nil
		}
		args = append(args, info.Flag)
		if info.Type != TypeBool {
			args = append(args, c.Value)
		}
	}
	return args
}

// NewRemoval returns the change that removes e from its source.
func NewRemoval(e Entry) Change { return Change{Key: e.Key, Value: e.Text, RemoveFrom: &e.Source} }

// String describes how to apply the fix to one run.
func (f Fix) String() string {
	if args := f.Flags(); args != nil {
		return "run with " + textutil.QuoteWords(args...)
	}
	var steps []string
	for _, change := range f {
		steps = append(steps, change.describe())
	}
	return strings.Join(steps, ", and ")
}

// Edits returns the edits that save the fix in a settings file.
func (f Fix) Edits() []Edit {
	var edits []Edit
	for _, change := range f {
		edits = append(edits, change.toEdit())
	}
	return edits
}

func (c Change) describe() string {
	switch args := (Fix{c}).Flags(); {
	case args != nil:
		return "run with " + textutil.QuoteWords(args...)
	case c.RemoveFrom == nil:
		edit := c.toEdit()
		return "run sluice config " + textutil.QuoteWords(string(edit.Op), edit.Key.ShortName(), edit.Value)
	case c.RemoveFrom.Origin == FromFlag:
		return "drop " + textutil.QuoteWords(c.RemoveFrom.Name, c.Value)
	}
	return "remove " + textutil.QuoteWords(c.Value) + " from " + c.Key.ShortName() + " in " + c.RemoveFrom.Position()
}

func (c Change) toEdit() Edit {
	switch info, _ := c.Key.Info(); {
	case c.RemoveFrom != nil:
		return Edit{Op: OpRemove, Key: c.Key, Value: c.Value}
	case info.Type == TypeBool:
		return Edit{Op: OpSet, Key: c.Key, Value: "true"}
	}
	return Edit{Op: OpAdd, Key: c.Key, Value: c.Value}
}
