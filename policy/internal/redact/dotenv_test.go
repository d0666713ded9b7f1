package redact

import (
	"encoding/base64"
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"
)

func maskDotenv(t *testing.T, text string) string {
	t.Helper()
	file, err := ParseDotenv(text)
	if err != nil {
		t.Fatalf("ParseDotenv(%q): %v", text, err)
	}
	masked := file.Mask(DotenvOptions{
		SecretNames:    []string{"BOUND"},
		NewPlaceholder: func(string, string) string { return "X" },
	})
	return strings.TrimSuffix(masked, "\n")
}

func TestDotenvKeepsHarmlessValues(t *testing.T) {
	for _, text := range []string{
		"PORT=3000\n\nexport HOST = 'a b'", "COLOR=#ff0000", "API_KEY=", `API_KEY=""`, "NAME: value", "USE_TOKEN=true",
		"ACCESS_TOKEN_TTL=15m", "PASSWORD_MIN_LENGTH=12", "MAX_TOKENS=4096", "CACHE_KEY_PREFIX=app",
		"TOKEN_URL=https://login.example.test/oauth2/token", "REDIS_URL=redis://localhost:6379/0",
		"DATABASE_URL=postgres://app@localhost/app_development?sslmode=disable", `DIRECTORY='C:\data\'`,
		"MODEL=claude-3-5-sonnet-20241022", "BUCKET=my-company-assets-eu-west-1", "CLASS=DefaultHttpClientFactory",
		"TENANT_ID=3f2504e0-4f89-41d3-9a0c-0305e82c3301", "API_KEY=${OTHER}", `JSON="{"a":1}"`, `A="say \"hi\""`,
		"LOG=/Users/me/Library/Logs/App2/out.log", "ORIGINS=http://localhost:3000,http://localhost:5173",
		"NEXTAUTH_URL=http://localhost:3000", "API=${ORIGIN}/v1", "TZ=America/Los_Angeles",
	} {
		if actual := maskDotenv(t, text); actual != text {
			t.Errorf("masked %q is %q, expected no change", text, actual)
		}
	}
}

func TestDotenvMasksSecrets(t *testing.T) {
	for text, expected := range map[string]string{
		"\ufeffA=1\r\n  export DB_PASSWORD = `a b`  \r\n": "A=1\n  export DB_PASSWORD = `X`",
		"# old: hunter2\nA=1 # hunter2\nB='2'#hunter2":    "\nA=1\nB='2'",
		"PASSWORD=#a#b":                                      "PASSWORD=X",
		"PASSWORD=$HUNTER":                                   "PASSWORD=X",
		"PASSWORD=${A:-hunter2}":                             "PASSWORD=X",
		"api_key_old=a\nHASH_SALT=b\nAPP_KEYS=c,d":           "api_key_old=X\nHASH_SALT=X\nAPP_KEYS=X",
		"BOUND=https://example.test":                         "BOUND=X",
		"A=hunter2\nB=$A\nPASSWORD=${B}":                     "A=X\nB=$A\nPASSWORD=${B}",
		"A=hunter2\nURL=mysql://app:${A}@db/app":             "A=X\nURL=mysql://app:${A}@db/app",
		"A=use correct-horse\nPASSWORD=correct-horse":        "A=X\nPASSWORD=X",
		"A=\"stray\nPASSWORD=hunter2\"\nB=1":                 "A=\"X\"\nB=1",
		"A=3f2504e0-4f89-41d3-9a0c-0305e82c3301":             "A=X",
		"A=Server=db;Password=hunter2":                       "A=X",
		`A='{"password": "hunter2"}'`:                        "A='X'",
		"URL=redis://:p@ss/word@cache:6379":                  "URL=X",
		"URL=mongodb+srv://app:hunter2@db/app?w=1":           "URL=mongodb+srv://app:X@db/app?w=1",
		"URL=jdbc:postgresql://db/app?password=hunter2":      "URL=jdbc:postgresql://db/X",
		"SENTRY_DSN=https://hunter2@sentry.example.test/1":   "SENTRY_DSN=https://X@sentry.example.test/1",
		"WEBHOOK_URL=https://example.test/hunter2":           "WEBHOOK_URL=https://example.test/X",
		"URL=https://example.test/v2/9fK2mQx7Lp0aZr4TbW8c":   "URL=https://example.test/X",
		"PASSWORD=hunter2://word":                            "PASSWORD=X",
		"API_SECRET=https://hunter2.example.test":            "API_SECRET=X",
		"URL=postgres://app:two words@db/app":                "URL=X",
		"SERVERS=amqp://a:hunter2@one,amqp://a:hunter2@two/": "SERVERS=X",
	} {
		if actual := maskDotenv(t, text); actual != expected {
			t.Errorf("masked %q is %q, expected %q", text, actual, expected)
		}
	}
}

func TestDotenvErrorsOmitContent(t *testing.T) {
	for text, expected := range map[string]string{
		"A=1\nhunter2":                  "line 2: expected NAME=VALUE",
		"A='1\n2'\nuse hunter2=x":       "line 3: expected NAME=VALUE",
		"https://a:hunter2@example.com": "line 1: expected NAME=VALUE",
		"hunter2Kx9Qm4Zp7Lw1Tb8c==":     "line 1: expected NAME=VALUE",
		"A=\"hunter2\nB=1":              "line 1: the value has no closing quote",
		"\xff\xfeA\x00=\x00":            "UTF-16",
	} {
		_, err := ParseDotenv(text)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseDotenv(%q) returned the error %v, expected %q", text, err, expected)
		}
	}
}

func TestDotenvMasksGeneratedValuesUnderAnyName(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	encoders := []func([]byte) string{
		hex.EncodeToString, base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString,
	}
	for range 1000 {
		for _, encode := range encoders {
			data := make([]byte, 24)
			_, _ = random.Read(data) // it never fails
			if actual := maskDotenv(t, "VENDOR="+encode(data)); actual != "VENDOR=X" {
				t.Errorf("masked text is %q, expected VENDOR=X", actual)
			}
		}
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("export A='1\n2' # c\nURL=postgres://a:b@c/d?password=e\nB=\"\\\"\"")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := ParseDotenv(text); err != nil {
			return
		}
		masked := maskDotenv(t, "PASSWORD=hunter2\n"+strings.TrimPrefix(text, "\ufeff"))
		if !strings.HasPrefix(masked, "PASSWORD=X") {
			t.Errorf("masked text is %q, expected the prefix PASSWORD=X", masked)
		}
	})
}
