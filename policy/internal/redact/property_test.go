package redact

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/magiconair/properties"
	"github.com/pelletier/go-toml/v2"
)

const sampleSecret = "hunter2Hunter2hunter2"

type testSetting struct{ key, value string }

// testEncoder writes settings in a format, with the format's own library where there is one.
type testEncoder struct {
	format                Format
	header, footer        string
	commentTemplate       string
	encodeSetting         func(testSetting) string
	supportsMultipleLines bool
}

func encodeWith(marshal func(any) ([]byte, error)) func(testSetting) string {
	return func(setting testSetting) string {
		data, err := marshal(map[string]string{setting.key: setting.value})
		if err != nil {
			panic(err)
		}
		return string(data)
	}
}

func encodeWithTemplate(template string, encodeValue func(string) string) func(testSetting) string {
	return func(setting testSetting) string {
		return fmt.Sprintf(template, setting.key, encodeValue(setting.value))
	}
}

func encodeJSONString(value string) string {
	data, _ := json.Marshal(value) // a string always encodes
	return string(data)
}

func encodeProperty(setting testSetting) string {
	var text strings.Builder
	_, _ = properties.LoadMap(map[string]string{setting.key: setting.value}).Write(&text, properties.UTF8)
	return text.String()
}

var testEncoders = []testEncoder{
	{TOML, "[table]\n", "", "# %s\n", encodeWith(toml.Marshal), true},
	{YAML, "", "", "# %s\n", encodeWith(yaml.Marshal), true},
	{JSON, "{\n", `"last": 1}`, "", encodeWithTemplate("%q: %s,\n", encodeJSONString), true},
	{XML, "<root>\n", "</root>", "<!-- %s -->\n", encodeWithTemplate("<%[1]s>%[2]s</%[1]s>\n", escapeXML), true},
	{Properties, "", "", "! %s\n", encodeProperty, true},
	{Npmrc, "", "", "; %s\n", encodeWithTemplate("%s = %s\n", encodeJSONString), true},
	{Yarnrc, "", "", "# %s\n", encodeWithTemplate("%s %s\n", encodeJSONString), true},
	{PipConfig, "[global]\n", "", "# %s\n", encodeWithTemplate("%s: %s\n", encodePipValue), true},
	{KeyValue, "", "", "# %s\n", encodeWithTemplate("%s=%s\n", strings.TrimSpace), false},
	{GitConfig, "[section]\n", "", "# %s\n", encodeWithTemplate("%s = %s\n", quoteString), true},
}

func chooseItem[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

func generateHarmlessValue(random *rand.Rand) string {
	var words []string
	for range 1 + random.IntN(3) {
		words = append(words, chooseItem(random,
			"https://h.test:8443/a/@b?c=d", "-Xmx2g", "a=b", "1.0", "true", "é", "it's", `"q"`, "a#b;c", `C:\dir`,
			"<&>", "${HOME}/x", "ssh://git@h/r", "[x]", "{y}", "a:b"))
	}
	return strings.Join(words, " ")
}

// generateSecret returns a setting that contains sampleSecret, and the value that must remain of it.
func generateSecret(random *rand.Rand, key string, supportsMultipleLines bool) (testSetting, string) {
	switch random.IntN(5) {
	case 0:
		key += chooseItem(random, "Password", "-token", "ApiKey", "-SECRET", "Pat", "-auth", "SigningKey")
		return testSetting{key, generateHarmlessValue(random) + sampleSecret}, ""
	case 1:
		return testSetting{key, chooseItem(random, "ghp_", "npm_", "glpat-", "sk-", "x-hf_") + sampleSecret}, ""
	case 2:
		template := chooseItem(random, "https://me:%s@h/p", "https://%s@h/p", "https://me:a@%s@h/p",
			"https://h/p?access_token=%s", "https://me:a/%s@h/p")
		return testSetting{key, fmt.Sprintf(template, sampleSecret)}, "https://h/p"
	case 3:
		template := chooseItem(random, "-v -Dpassword=%s", "--token=%s -v", "-v '-Da.secret=b %s'", "-v -u me:%s")
		return testSetting{key, fmt.Sprintf(template, sampleSecret)}, "-v"
	}
	value := strings.ReplaceAll(testPrivateKey, "hunter2", sampleSecret)
	if !supportsMultipleLines {
		value = strings.ReplaceAll(value, "\n", `\n`)
	}
	return testSetting{key, value}, ""
}

func generateFile(random *rand.Rand, encoder testEncoder) (text string, expected []testSetting) {
	text = encoder.header
	for index := range 1 + random.IntN(8) {
		setting := testSetting{fmt.Sprint("setting", index), generateHarmlessValue(random)}
		remainder := setting.value
		if random.IntN(2) == 0 {
			setting, remainder = generateSecret(random, setting.key, encoder.supportsMultipleLines)
		}
		expected = append(expected, testSetting{setting.key, remainder})
		text += encoder.encodeSetting(setting)
		if encoder.commentTemplate != "" && random.IntN(3) == 0 {
			text += fmt.Sprintf(encoder.commentTemplate, sampleSecret)
		}
	}
	return strings.ReplaceAll(text+encoder.footer, "\n", chooseItem(random, "\n", "\r\n")), expected
}

func TestSecretIsRemovedAndOtherSettingsRemain(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 1))
	for range 300 {
		for _, encoder := range testEncoders {
			text, expected := generateFile(random, encoder)
			redacted := mustParse(t, encoder.format, text).Redact(Options{}).Text
			if strings.Contains(redacted, "unter2") {
				t.Fatalf("the secret in:\n%s\nremains in:\n%s", text, redacted)
			}
			reparsed := mustParse(t, encoder.format, redacted)
			for _, setting := range expected {
				value := reparsed.Lookup(setting.key)
				if value != setting.value {
					t.Fatalf("%s is %q, expected %q, in the copy of:\n%s", setting.key, value, setting.value, text)
				}
			}
		}
	}
}

// FuzzRedact checks that no input causes a panic, that a copy parses, and that no value in it contains a token.
func FuzzRedact(f *testing.F) {
	for _, test := range removalCases {
		f.Add(uint8(test.format), test.text)
	}
	f.Fuzz(func(t *testing.T, formatIndex uint8, text string) {
		Variable("A_OPTS", text, nil)
		format := Format(int(formatIndex) % len(formats))
		document, err := Parse(format, text)
		if err != nil {
			return
		}
		bind := func(string, string) string { return PlaceholderPrefix }
		redacted := document.Redact(Options{Bind: bind, Trusted: []*Document{document}}).Text
		reparsed, err := Parse(format, redacted)
		if err != nil {
			t.Fatalf("the copy %q of %q: %v", redacted, text, err)
		}
		for setting := range reparsed.root.descendants() {
			if containsToken(setting.value) || containsPrivateKey(setting.value) {
				t.Fatalf("the copy %q of %q has a secret", redacted, text)
			}
		}
	})
}
