// Package importer converts the settings of Claude Code and sandbox-runtime to edits of a sluice settings file.
//
//	result, err := importer.Convert(p, policy.UserScope, "/home/dev/.srt-settings.json")
//	err = p.Edit(policy.UserScope, result.Edits...)
//
// Guarantee: no edit turns the sandbox off or removes a stored rule, and each rule of the source that the edits do not
// reproduce has a [Note]. sluice's default grants are outside the comparison.
package importer

import (
	"errors"
	"slices"
	"strconv"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// Effect is how the result differs from a rule of the source.
type Effect string

// The effects.
const (
	// Dropped marks a rule whose omission allows nothing.
	Dropped Effect = "dropped"
	// Stricter marks a rule that was converted to one that allows less.
	Stricter Effect = "stricter"
	// Wider marks a rule for which the result may allow more than the source.
	Wider Effect = "wider"
)

// Note describes one difference between the source and the result.
type Note struct {
	Effect Effect `json:"effect"`
	// Rule is the source's dotted key, followed by the item if the key is a list.
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Result is a converted file.
type Result struct {
	Product string
	// Edits omits what the settings file has already.
	Edits []settings.Edit
	Notes []Note
}

// converter collects the rules of one source file.
type converter struct {
	policy *policy.Policy
	scope  policy.Scope
	// stored is the file of scope. merged also has the user's file, if scope is the project's.
	stored, merged *settings.Settings
	// projectDir is the project that the source applies to, or "" if it applies to every working directory.
	projectDir string

	pathRules []pathRule
	// hasHostGrant and hasRequestGrant are set if the source allows an internet host, or some requests to one.
	hasHostGrant, hasRequestGrant bool
	result                        Result
	// err is the first value of an unexpected type.
	err error
}

// Convert reads the file at the absolute path and returns the edits for the settings file of scope. It writes nothing.
func Convert(p *policy.Policy, scope policy.Scope, path string) (Result, error) {
	source := settings.Source{Origin: settings.FromFile, Name: path}
	data, err := pathutil.ReadRegularFile(path, settings.MaxFileBytes)
	if err != nil {
		return Result{}, err
	}
	data, err = settings.StandardizeForeign(data, source)
	if err != nil {
		return Result{}, err
	}
	c := &converter{policy: p, scope: scope}
	if err := c.readStoredSettings(); err != nil {
		return Result{}, err
	}
	root := c.decodeObject(node{text: data})
	isClaudeCode := root.has("sandbox") || root.has("permissions")
	isSandboxRuntime := root.has("network") || root.has("filesystem")
	switch {
	case c.err != nil:
	case isClaudeCode && isSandboxRuntime:
		c.err = errors.New("the file has keys of both Claude Code and sandbox-runtime; import each from its own file")
	case isClaudeCode:
		c.convertClaudeCode(root, path)
	case isSandboxRuntime:
		c.convertSandboxRuntime(root)
	default:
		return Result{}, &textutil.HintError{
			Err:  source.Errorf("nothing to import"),
			Hint: `expected Claude Code's "sandbox" or "permissions", or sandbox-runtime's "network" or "filesystem"`,
		}
	}
	if c.err != nil {
		return Result{}, source.Errorf("%w", c.err)
	}
	return c.result, nil
}

func (c *converter) readStoredSettings() (err error) {
	c.stored, err = c.policy.ReadStored(c.scope)
	if err != nil {
		return err
	}
	c.merged, err = c.policy.ReadStored(policy.UserScope)
	if err == nil && c.scope == policy.ProjectScope {
		for _, info := range settings.Keys {
			c.merged.Add(c.stored.List(info.Key)...)
		}
	}
	return err
}

func (c *converter) addNote(effect Effect, rule, reason string) {
	note := Note{Effect: effect, Rule: rule, Reason: reason}
	if !slices.Contains(c.result.Notes, note) {
		c.result.Notes = append(c.result.Notes, note)
	}
}

// addItem adds text to the list key, unless it is there.
func (c *converter) addItem(key settings.Key, text string) {
	edit := settings.Edit{Op: settings.OpAdd, Key: key, Value: text}
	isStored := slices.ContainsFunc(c.stored.List(key), func(entry settings.Entry) bool { return entry.Text == text })
	if !isStored && !slices.Contains(c.result.Edits, edit) {
		c.result.Edits = append(c.result.Edits, edit)
	}
}

// setBoolean sets key, unless the file has that value.
func (c *converter) setBoolean(key settings.Key, value bool) {
	if stored := c.stored.Value(key); stored.On != value || stored.Source.Origin == settings.FromDefault {
		c.result.Edits = append(c.result.Edits, settings.Edit{Op: settings.OpSet, Key: key, Value: strconv.FormatBool(value)})
	}
}

// convertBoolean converts the boolean n to key. Only a strict value replaces one that the user has set, and nothing
// switches a protection off.
func (c *converter) convertBoolean(n node, key settings.Key) {
	if n.isAbsent() {
		return
	}
	entry := settings.Entry{Key: key, On: decodeValue[bool](c, n, "true or false")}
	current := c.merged.Value(key)
	switch {
	case entry.IsStrict():
		c.setBoolean(key, entry.On)
	case entry.On == current.On:
	case !entry.On:
		c.addNote(Dropped, n.describe(), "an import never turns the sandbox off")
	case current.Source.Origin != settings.FromDefault:
		c.addNote(Dropped, n.describe(), key.ShortName()+" is false in "+current.Source.Position())
	default:
		c.setBoolean(key, true)
	}
}
