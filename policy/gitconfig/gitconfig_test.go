package gitconfig

import (
	"errors"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// currentGit is where `make` installs a current Git for the tests on Linux.
const currentGit = "/opt/sluice-test-tools/bin/git"

// findGitPrograms returns the system's Git and, where it is installed, the current one.
func findGitPrograms() []string {
	programs := []string{"git"}
	if _, err := exec.LookPath(currentGit); err == nil {
		programs = append(programs, currentGit)
	}
	return programs
}

// listWithGit returns the output of `git config --list -z` for text, and whether Git accepts text.
func listWithGit(t *testing.T, program, text string) (listing string, accepted bool) {
	t.Helper()
	git := exec.Command(program, "config", "--file", "-", "--list", "-z")
	git.Stdin = strings.NewReader(text)
	git.Dir = "/"
	git.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
	output, err := git.Output()
	if err != nil && git.ProcessState.ExitCode() != 128 {
		t.Fatalf("%s config: %v", program, err)
	}
	return string(output), err == nil
}

// formatListing formats config as `git config --list -z` does.
func formatListing(config Config) string {
	var listing strings.Builder
	for _, entry := range config {
		listing.WriteString(entry.Key())
		if !entry.NoValue {
			listing.WriteString("\n" + entry.Value)
		}
		listing.WriteByte(0)
	}
	return listing.String()
}

var sampleHeaders = []string{
	"[core]", "[A.b]", `[a "B\"c"]`, `[a.B "C"]`, `[a ""]`, "[a.]", "[.]", "[.a]", `[ "x"]`, `[ ""]`, "[a..b]", "[-1]",
	"[a \t\r\"b.\\c\\\\\"]", "[core \"pager\x00\"]", "[a \"b.C d\x00e\"]", "[ \"x\x00\"]", "[a \"\x00\"]",
}

var sampleValueParts = []string{
	"x", "y z", " ", "\t", "\r", `""`, `" q ; #"`, "\\\n", "\\\r\n", `\n`, `\t`, `\b`, `\\`, `\"`, "#", ";", "=", "é",
	"\v", "\f", "\x00", "\xff", "true",
}

// generateConfigText returns a valid file with up to two random edits, which often make it invalid.
func generateConfigText(random *rand.Rand) string {
	choose := func(options ...string) string { return options[random.IntN(len(options))] }
	text := choose("", "", "", "\ufeff")
	for range 1 + random.IntN(4) {
		if random.IntN(2) == 0 {
			text += choose(sampleHeaders...) + choose("\n", "\r\n", "", " ; comment\n")
		}
		text += choose("", "\t") + choose("key", "Pager", "a-1") + choose("", " ", "\t")
		if random.IntN(4) > 0 {
			text += "="
			for range random.IntN(5) {
				text += choose(sampleValueParts...)
			}
		}
		text += choose("\n", "\r\n")
	}
	for range random.IntN(3) {
		start := random.IntN(len(text) + 1)
		deletionLengths := []int{0, 0, 1, 2, len(text)}
		end := min(len(text), start+deletionLengths[random.IntN(len(deletionLengths))])
		insertion := choose("", "", "[", "]", `"`, `\`, "\n", "\r", " ", ".", "_", "1", "#", "\x00", "\v", "\ufeff", "\xef")
		text = text[:start] + insertion + text[end:]
	}
	return text
}

func TestParseAgreesWithGit(t *testing.T) {
	const sampleCount = 700
	for _, program := range findGitPrograms() {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			normalizer := strings.NewReplacer()
			if listing, _ := listWithGit(t, program, "[s]k=a\tb"); !strings.Contains(listing, "\t") {
				normalizer = strings.NewReplacer("\t", " ", "\r", " ") // Git before 2.45
			}
			random := rand.New(rand.NewPCG(1, 1))
			acceptedCount := 0
			for range sampleCount {
				text := generateConfigText(random)
				expected, accepted := listWithGit(t, program, text)
				config, err := Parse([]byte(text))
				if accepted != (err == nil) {
					t.Fatalf("Parse(%q) returned the error %v; accepted by Git: %t", text, err, accepted)
				}
				if !accepted {
					continue
				}
				acceptedCount++
				if actual := formatListing(config); normalizer.Replace(actual) != normalizer.Replace(expected) {
					t.Fatalf("Parse(%q) = %q, expected %q", text, actual, expected)
				}
			}
			if acceptedCount < sampleCount/4 || acceptedCount > sampleCount*3/4 {
				t.Errorf("%d of %d samples are valid, expected 25%% to 75%%", acceptedCount, sampleCount)
			}
		})
	}
}

func TestStringRoundTripsThroughGit(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var sectionless, sectioned, combined Config
	for range 3000 {
		config, _ := Parse([]byte(generateConfigText(random)))
		combined = append(combined, config...)
	}
	for _, entry := range combined {
		if strings.Contains(entry.Key(), ".") {
			sectioned = append(sectioned, entry)
		} else {
			sectionless = append(sectionless, entry)
		}
	}
	expected := slices.Concat(sectionless, sectioned)
	if actual, err := Parse([]byte(combined.String())); err != nil || !slices.Equal(actual, expected) {
		t.Errorf("Parse does not return the %d entries that String wrote; error: %v", len(expected), err)
	}
	for _, program := range findGitPrograms() {
		if actual, _ := listWithGit(t, program, combined.String()); actual != formatListing(expected) {
			t.Errorf("%s does not list the %d entries that String wrote", program, len(expected))
		}
	}
}

func TestParseSplitsKeyAtFirstAndLastDot(t *testing.T) {
	for text, expected := range map[string]Entry{
		`[a.B "C"]k=v`:            {Section: "a", Subsection: "b.C", Name: "k", Value: "v"},
		`[a ""]k=v`:               {Section: "a", EmptySubsection: true, Name: "k", Value: "v"},
		"K":                       {Name: "k", Value: "true", NoValue: true},
		"[core \"pager\x00\"]k=v": {Section: "core", Name: "pager", Value: "v"},
	} {
		if actual, err := Parse([]byte(text)); !slices.Equal(actual, Config{expected}) {
			t.Errorf("Parse(%q) = %#v, %v; expected %#v", text, actual, err, expected)
		}
	}
}

func TestPatternMatchesEmptySubsection(t *testing.T) {
	entry := Entry{Section: "filter", EmptySubsection: true, Name: "clean"}
	if actual := entry.Pattern(); actual != "filter.*.clean" {
		t.Errorf("Pattern() = %q, expected filter.*.clean", actual)
	}
}

func TestSyntaxErrorHasLineNumber(t *testing.T) {
	for text, expectedLine := range map[string]int{
		"[a":                     1,
		"[a]\r\nk = \"v\r\nl\n":  2,
		"[a]\nk = v\\\n\\x\n":    3,
		"# comment\n\n[a]\n1k\n": 4,
		"[a]\n[b \"c\"\n":        2,
	} {
		_, err := Parse([]byte(text))
		var syntaxError *SyntaxError
		if !errors.As(err, &syntaxError) || syntaxError.Line != expectedLine {
			t.Errorf("Parse(%q) returned %v, expected a SyntaxError on line %d", text, err, expectedLine)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("[a \"b\"]\nc = \"d\\n\" e ; f\ng")
	f.Fuzz(func(t *testing.T, text string) {
		config, _ := Parse([]byte(text))
		if again, err := Parse([]byte(config.String())); err != nil || !slices.Equal(config, again) {
			t.Errorf("%#v became %#v, %v", config, again, err)
		}
	})
}
