package settings

import (
	"errors"
	"io/fs"
	"slices"
	"testing"
)

func TestKeyTableIsConsistent(t *testing.T) {
	seen := map[string]bool{}
	for _, info := range Keys {
		name := info.Key.ShortName()
		if seen[name] {
			t.Errorf("%s: the short name %q is not unique", info.Key, name)
		}
		seen[name] = true
		if info.Doc == "" || !slices.Contains(Sections, info.Section) || (info.Flag == "") != (info.FlagHelp == "") {
			t.Errorf("%+v: expected a Doc, a Section, and a FlagHelp exactly if there is a Flag", info)
		}
		if info.StrictChoice != "" && !slices.Contains(info.Choices, info.StrictChoice) {
			t.Errorf("%s: StrictChoice = %q, expected one of %q", info.Key, info.StrictChoice, info.Choices)
		}
		for _, alias := range []string{name, string(info.Key), RootKey + "." + string(info.Key)} {
			if found, err := FindKey(alias); err != nil || found.Key != info.Key {
				t.Errorf("FindKey(%q) = %s, %v; expected %s", alias, found.Key, err, info.Key)
			}
		}
	}
}

func TestFindKeySuggestsNearestKey(t *testing.T) {
	const expected = `unknown setting "denyedPaths"; the nearest is "deniedPaths"`
	if _, err := FindKey("denyedPaths"); err == nil || err.Error() != expected {
		t.Errorf("error = %v, expected %s", err, expected)
	}
}

func TestLastEntryOverridesDefault(t *testing.T) {
	var merged Settings
	if !merged.IsEnabled(Enabled) || merged.Value(DevToolCaches).Text != PrivateCaches {
		t.Error("expected the defaults enabled=true and devToolCaches=private")
	}
	merged.Add(Entry{Key: Enabled, On: true}, Entry{Key: Enabled, On: false})
	if merged.IsEnabled(Enabled) {
		t.Error("enabled = true, expected the last entry's false")
	}
	merged.Replace(Enabled, nil)
	if origin := merged.Value(Enabled).Source.Origin; origin != FromDefault {
		t.Errorf("origin after Replace = %s, expected %s", origin, FromDefault)
	}
}

func TestListRedactedHidesSecretValues(t *testing.T) {
	for _, c := range []struct {
		key            Key
		text, expected string
	}{
		{PassEnv, "TOKEN=secret", "TOKEN=..."},
		{PassEnv, "TOKEN", "TOKEN"},
		{ProxyPassword, "secret", "..."},
		{ProxyPassword, "${PASSWORD}", "${PASSWORD}"},
		{DeniedPaths, "a=b", "a=b"},
	} {
		var merged Settings
		merged.Add(Entry{Key: c.key, Text: c.text})
		if actual := merged.ListRedacted(c.key)[0].Text; actual != c.expected || merged.List(c.key)[0].Text != c.text {
			t.Errorf("%s %q: redacted to %q, expected %q and an unmodified entry", c.key, c.text, actual, c.expected)
		}
	}
	if entries := new(Settings).ListRedacted(ProxyURL); entries != nil {
		t.Errorf("unset proxy.url = %v, expected no entries", entries)
	}
}

func TestEntryClassification(t *testing.T) {
	for _, c := range []struct {
		entry             Entry
		isStrict, isGrant bool
	}{
		{Entry{Key: Enabled, On: true}, true, false},
		{Entry{Key: Enabled, On: false}, false, true},
		{Entry{Key: AllowOutbound, On: false}, true, false},
		{Entry{Key: DevToolCaches, Text: PrivateCaches}, true, false},
		{Entry{Key: DevToolCaches, Text: SharedCaches}, false, false},
		{Entry{Key: ReadWritePaths, Text: "a"}, false, true},
		{Entry{Key: AllowedHosts, Text: "a"}, false, false},
		{Entry{Key: ProxyURL}, false, false},
	} {
		if c.entry.IsStrict() != c.isStrict || c.entry.IsGrant() != c.isGrant {
			t.Errorf("%+v: expected IsStrict = %t and IsGrant = %t", c.entry, c.isStrict, c.isGrant)
		}
	}
}

func TestSourceProperties(t *testing.T) {
	for _, c := range []struct {
		source         Source
		label, baseDir string
		isUserDefined  bool
	}{
		{Source{FromFlag, "--rw", 0}, "(--rw)", "/cwd", true},
		{Source{FromProject, "/p/s.json", 3}, "(project settings /p/s.json:3)", "/p", true},
		{Source{FromManaged, "/m.json", 2}, "(managed) /m.json:2", "/cwd", false},
		{Source{FromTool, "npm", 0}, "(developer tools: npm)", "/cwd", false},
		{Source{FromDefault, "", 0}, "(default)", "/cwd", false},
	} {
		source := c.source
		if source.Label() != c.label || source.BaseDir("/cwd") != c.baseDir || source.IsUserDefined() != c.isUserDefined {
			t.Errorf("got %q, %q, %t; expected %+v", source.Label(), source.BaseDir("/cwd"), source.IsUserDefined(), c)
		}
	}
	if err := sampleSource.Errorf("%w", fs.ErrNotExist); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("error = %v, expected it to wrap fs.ErrNotExist", err)
	}
}

func TestVerdictHint(t *testing.T) {
	removeFrom := func(source Source) Change { return NewRemoval(Entry{Key: DeniedPaths, Text: "a b", Source: source}) }
	allowHost := Fix{{Key: AllowOutbound}, {Key: AllowedHosts, Value: "a.test"}}
	grantPath := Fix{{Key: ReadWritePaths, Value: "/a"}}
	for _, c := range []struct {
		verdict          Verdict
		target, expected string
	}{
		{Verdict{Alternative: "ask"}, "", "ask"},
		{Verdict{Fix: allowHost}, "x", "run with --internet --allow-host a.test, or save it: sluice allow a.test"},
		{Verdict{Fix: allowHost}, "", "run with --internet --allow-host a.test"},
		{Verdict{Fix: grantPath}, "", "run with --rw /a, or save it: sluice config add readwritePaths /a"},
		{Verdict{Fix: grantPath, Source: Source{Origin: FromFile}}, "", "run with --rw /a"},
		{Verdict{Fix: Fix{{Key: AllowBypass}}}, "", "run sluice config set allowBypass true"},
		{Verdict{Fix: Fix{{Key: NoProxy, Value: "a"}}}, "", "run sluice config add proxy.noProxy a"},
		{Verdict{Fix: Fix{removeFrom(Source{FromFlag, "--deny", 0})}}, "", "drop --deny 'a b'"},
		{
			Verdict{Fix: Fix{removeFrom(sampleSource), grantPath[0]}}, "",
			"remove 'a b' from deniedPaths in s.json, and run with --rw /a",
		},
	} {
		if actual := c.verdict.Hint(c.target); actual != c.expected {
			t.Errorf("hint = %q, expected %q", actual, c.expected)
		}
	}
}
