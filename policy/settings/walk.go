package settings

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/sluice/sluice/policy/textutil"
)

func getMemberName(member *hujson.ObjectMember) string {
	return member.Name.Value.(hujson.Literal).String()
}

func (d *Document) walkRoot() error {
	object, ok := d.root.Value.(*hujson.Object)
	if !ok {
		return d.locate(&d.root).Errorf(`expected an object such as {"sandbox": {}}`)
	}
	seen := false
	for i := range object.Members {
		member := &object.Members[i]
		name := getMemberName(member)
		firstComponent, _, _ := strings.Cut(textutil.NormalizeWhitespace(name), ".")
		misplacedKey, isMisplaced := findMisplacedKey(firstComponent)
		switch {
		case name == RootKey && seen:
			return d.locate(&member.Name).Errorf("%q appears twice", name)
		case name == RootKey:
			seen = true
			d.present[""] = true
			if err := d.walkGroup("", &member.Value); err != nil {
				return err
			}
		// Other programs' keys are ignored, but these can only be meant for
		// sluice, and ignoring them would fail open.
		case computeEditDistance(firstComponent, RootKey) <= 1:
			return d.locate(&member.Name).Errorf("unknown key %q; settings go in an object named %q", name, RootKey)
		case isMisplaced:
			return d.locate(&member.Name).Errorf("%q belongs at %s.%s", name, RootKey, misplacedKey)
		}
	}
	return nil
}

func (d *Document) walkGroup(prefix Key, value *hujson.Value) error {
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return d.locate(value).Errorf("%s: expected an object", strings.TrimSuffix(RootKey+"."+string(prefix), "."))
	}
	seen := map[string]bool{}
	for i := range object.Members {
		member := &object.Members[i]
		name := getMemberName(member)
		source := d.locate(&member.Name)
		key := prefix + Key(name)
		if seen[name] {
			return source.Errorf("%q appears twice", key)
		}
		seen[name] = true
		var err error
		switch info, isKnown := key.Info(); {
		case strings.Contains(name, "."):
			err = source.Errorf("unknown key %q; write each part as an object of its own", key)
		case info.Managed == ManagedOnly && d.Source.Origin != FromManaged:
			err = source.Errorf("%s belongs in a managed file", key)
		case info.Syntax == SyntaxSecret:
			err = d.walkSecrets(info, &member.Value)
		case isKnown:
			d.present[key] = true
			err = d.walkValue(info, &member.Value)
		case key.isGroup():
			err = d.walkGroup(key+".", &member.Value)
		case slices.Contains(ignoredKeys, name):
			d.Notes = append(d.Notes, fmt.Sprintf("%s: %s has no meaning in sluice", source.Position(), key))
		default:
			err = source.Errorf("unknown key %q; the nearest is %q", key, key.findNearest())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// injectHosts is the member that lists the hosts of a variable in [Secrets].
const injectHosts = "injectHosts"

func (d *Document) walkSecrets(info KeyInfo, value *hujson.Value) error {
	newShapeError := func(value *hujson.Value) error {
		return d.locate(value).Errorf(`%s: expected {"NAME": {%q: ["host"]}}`, Secrets, injectHosts)
	}
	object, ok := value.Value.(*hujson.Object)
	if !ok {
		return newShapeError(value)
	}
	seen := map[string]bool{}
	for i := range object.Members {
		member := &object.Members[i]
		if seen[getMemberName(member)] {
			return d.locate(&member.Name).Errorf("%q appears twice", getMemberName(member))
		}
		seen[getMemberName(member)] = true
		variable, ok := member.Value.Value.(*hujson.Object)
		if !ok || len(variable.Members) != 1 || getMemberName(&variable.Members[0]) != injectHosts {
			return newShapeError(&member.Value)
		}
		firstIndex := len(d.Entries)
		if err := d.walkValue(info, &variable.Members[0].Value); err != nil {
			return err
		}
		for j := firstIndex; j < len(d.Entries); j++ {
			d.Entries[j].Text = getMemberName(member) + "=" + d.Entries[j].Text
		}
	}
	return nil
}

func (d *Document) walkValue(info KeyInfo, value *hujson.Value) error {
	if info.Type != TypeList {
		return d.walkScalar(info, value)
	}
	array, ok := value.Value.(*hujson.Array)
	if !ok {
		return d.locate(value).Errorf(`%s: expected a list such as ["..."]`, info.Key.ShortName())
	}
	for i := range array.Elements {
		if err := d.walkScalar(info, &array.Elements[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) walkScalar(info KeyInfo, value *hujson.Value) error {
	entry := Entry{Key: info.Key, Source: d.locate(value)}
	literal, _ := value.Value.(hujson.Literal)
	switch kind := value.Value.Kind(); {
	case info.Type == TypeBool && (kind == 't' || kind == 'f'):
		entry.On = literal.Bool()
	case info.Type == TypeBool:
		return entry.Source.Errorf("%s: expected true or false", info.Key.ShortName())
	case kind == '"' && !utf8.Valid(literal):
		return entry.Source.Errorf("%s: the text is not UTF-8; save the file in that encoding", info.Key.ShortName())
	case kind == '"' || (kind == '0' && (info.Syntax == SyntaxPort || info.Syntax.IsLimit())):
		entry.Text = literal.String()
		if info.Choices == nil {
			break
		}
		entry.Text = strings.ToLower(textutil.TrimInvisible(entry.Text))
		if !slices.Contains(info.Choices, entry.Text) {
			return entry.Source.Errorf("%s: expected one of %q, not %q", info.Key.ShortName(), info.Choices, literal.String())
		}
	case info.Syntax == SyntaxPort || info.Syntax.IsLimit():
		return entry.Source.Errorf("%s: expected a number, or a string such as \"3001:3000\"", info.Key.ShortName())
	default:
		return entry.Source.Errorf("%s: expected a string", info.Key.ShortName())
	}
	d.Entries = append(d.Entries, entry)
	return nil
}
