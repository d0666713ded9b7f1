package seatbelt

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// node is a word, a string or a list of a profile.
type node struct {
	text string
	list []node
}

var token = regexp.MustCompile(`;.*|"(?:[^"\\]|\\.)*"|[()]|[^\s()]+`)

func parseProfile(t *testing.T, text string) []node {
	stack := [][]node{nil}
	for _, word := range token.FindAllString(text, -1) {
		n := node{text: word}
		switch word[0] {
		case ';':
			continue
		case '(':
			stack = append(stack, nil)
			continue
		case ')':
			n = node{list: stack[len(stack)-1]}
			stack = stack[:len(stack)-1]
		case '"':
			var err error
			n.text, err = strconv.Unquote(word)
			if err != nil {
				t.Fatal(word, err)
			}
			if len(word) > 1025 {
				t.Fatalf("got a string of %d bytes, expected at most 1025", len(word))
			}
		}
		stack[len(stack)-1] = append(stack[len(stack)-1], n)
	}
	if len(stack) != 1 {
		t.Fatal("a list is not closed")
	}
	return stack[0]
}

func (n node) matches(subject string) bool {
	switch value := n.list[len(n.list)-1].text; n.list[0].text {
	case "literal", "global-name":
		return subject == value
	case "subpath":
		return pathutil.Within(subject, value)
	case "regex":
		return regexp.MustCompile(value).MatchString(subject)
	case "require-all":
		return !slices.ContainsFunc(n.list[1:], func(operand node) bool { return !operand.matches(subject) })
	case "remote", "local":
		return subject == value || (value == "localhost:*" && strings.HasPrefix(subject, "localhost:"))
	}
	return false
}

// isAllowedByProfile evaluates a profile: the last rule that matches decides.
func isAllowedByProfile(rules []node, operation, subject string) (allowed bool) {
	for _, rule := range rules[1:] {
		named := slices.ContainsFunc(rule.list[1:], func(n node) bool {
			family, wild := strings.CutSuffix(n.text, "*")
			return n.text == operation || n.text == "default" || (wild && strings.HasPrefix(operation, family))
		})
		filters := slices.DeleteFunc(slices.Clone(rule.list), func(n node) bool { return n.list == nil })
		if named && (len(filters) == 0 || slices.ContainsFunc(filters, func(n node) bool { return n.matches(subject) })) {
			allowed = rule.list[0].text == "allow"
		}
	}
	return allowed
}

func TestProfileAgreesWithThePathDecision(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	const nasty = "project/\") (allow default) ;\n\\+é"
	long := "project"
	for depth := range 5 {
		long += "/" + strings.Repeat("longé", 25) + strconv.Itoa(depth)
	}
	paths := []string{"a", "a/b", "a/b/c", "a-b", "project/p", "project/p/q", nasty, long, "project/.git/hooks"}
	for _, path := range paths {
		if err := os.MkdirAll(filepath.Join(home, path), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	paths = append(paths, "project/missing/.env", "project", "project/.git/config")
	r := rand.New(rand.NewPCG(8, 8))
	some := func() (list []string) {
		for r.IntN(3) > 0 {
			list = append(list, filepath.Join(home, paths[r.IntN(len(paths)-2)]))
		}
		return list
	}
	for range 60 {
		o := policy.Options{
			Dir:       home + "/project",
			Environ:   []string{"HOME=" + home},
			ReadWrite: some(),
			ReadOnly:  some(),
			Deny:      some(),
		}
		p, err := policy.Load(o)
		if err != nil {
			t.Fatal(err)
		}
		p.Host.System = hostenv.Darwin
		files, err := p.Resolve(policy.Command{})
		if err != nil {
			t.Fatal(err)
		}
		rules := parseProfile(t, Profile(files, Options{}))
		for _, path := range append(paths, ".ssh", "project/P", "project/MISSING/.Env", strings.ReplaceAll(long, "on", "ON"), long+"x", strings.Replace(nasty, "é", "E\u0301", 1), "../../../../../../usr/bin", ".local/state/sluice") {
			path = filepath.Join(home, path, "file")
			level := files.Paths.Level(path)
			if isAllowedByProfile(rules, "file-read-data", path) != (level >= pathrule.ReadOnly) ||
				isAllowedByProfile(rules, "file-write-data", path) != (level == pathrule.ReadWrite) {
				t.Fatalf("%q is %s under %+v", path, level, o)
			}
		}
		for _, denied := range o.Deny {
			for dir := range pathutil.Ancestors(denied) {
				if isAllowedByProfile(rules, "file-write-unlink", dir) {
					t.Fatalf("%q can be renamed under %+v", dir, o)
				}
			}
		}
	}
}

func TestOnlyTheProxyAndGrantedPortsAreOpen(t *testing.T) {
	for expected, o := range map[string]Options{
		"localhost:1":                         {ProxyPort: 1},
		"localhost:1 localhost:2 localhost:3": {ProxyPort: 1, Exceptions: []uint16{2}, Published: []uint16{3}},
		"localhost:1 localhost:4":             {ProxyPort: 1, Loopback: true, Exceptions: []uint16{1, 2}, Closed: []uint16{3}},
	} {
		var p profile
		p.WriteString(base)
		p.addNetworkRules(o)
		rules := parseProfile(t, p.String())
		open := slices.DeleteFunc(
			strings.Fields("localhost:1 localhost:2 localhost:3 localhost:4 example.test:443 /private/var/run/mDNSResponder"),
			func(to string) bool { return !isAllowedByProfile(rules, "network-outbound", to) },
		)
		if strings.Join(open, " ") != expected || isAllowedByProfile(rules, "mach-lookup", "com.apple.SecurityServer") ||
			isAllowedByProfile(rules, "lsopen", "") {
			t.Errorf("%+v opens %q", o, open)
		}
	}
}

func TestMachServices(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	p, err := policy.Load(policy.Options{Dir: t.TempDir(), Environ: []string{"HOME=" + home}})
	if err != nil {
		t.Fatal(err)
	}
	files, err := p.Resolve(policy.Command{})
	if err != nil {
		t.Fatal(err)
	}
	for _, hasSystemTrust := range []bool{false, true} {
		rules := parseProfile(t, Profile(files, Options{SystemTrust: hasSystemTrust}))
		for service, expected := range map[string]bool{
			"com.apple.FSEvents":     true,
			"com.apple.trustd":       hasSystemTrust,
			"com.apple.trustd.agent": hasSystemTrust,
		} {
			if isAllowed := isAllowedByProfile(rules, "mach-lookup", service); isAllowed != expected {
				t.Errorf("SystemTrust=%t: %s allowed = %t, expected %t", hasSystemTrust, service, isAllowed, expected)
			}
		}
	}
}
