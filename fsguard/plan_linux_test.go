package fsguard

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/fsguard/mount"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/pathrule"
)

// recordedStubs lists the missing paths that the planner asks for, and changes nothing on the host.
type recordedStubs map[string]pathrule.Placeholder

func (r recordedStubs) Acquire(path string, kind pathrule.Placeholder) (string, error) {
	if _, err := os.Lstat(path); err != nil {
		r[path] = kind
	}
	return "", nil
}

func (r recordedStubs) LookUp(path string) (isStub, isFile bool) {
	kind, isStub := r[path]
	return isStub, isStub && kind == pathrule.FilePlaceholder
}

func (recordedStubs) ExcludeFromGit(string, string) error { return nil }

// describeSteps returns one line for each step under home, except for the private ~/.cache.
func describeSteps(steps []mount.Step, home string) []string {
	names := map[mount.Op]string{mount.Bind: "bind", mount.Mask: "mask", mount.Symlink: "symlink"}
	var lines []string
	for _, step := range steps {
		line := fmt.Sprint(names[step.Op], " ", step.Path)
		if step.Op == mount.Bind && step.ReadOnly {
			line += " read-only"
		}
		if step.IsFileStub {
			line += " file-stub"
		} else if step.IsStub {
			line += " directory-stub"
		}
		for _, pin := range step.Pins {
			line += " pin=" + pin
		}
		if strings.HasPrefix(step.Path, home+"/") && step.Path != home+"/.cache" {
			lines = append(lines, strings.ReplaceAll(line, home+"/", ""))
		}
	}
	return lines
}

func TestBuildPlan(t *testing.T) {
	const setUp = "mkdir -p project/a/b data/sub; touch project/a/b/key data/key; ln -s data link"
	for _, test := range []struct {
		name                      string
		readWrite, readOnly, deny []string
		expected, expectedMasks   []string
	}{
		{name: "default", expected: []string{"bind project"}},
		{name: "grant inside an equal grant", readWrite: []string{"a"}, expected: []string{"bind project"}},
		{
			name: "denial pins its ancestors", deny: []string{"a/b/key"},
			expected: []string{"bind project pin=project/a pin=project/a/b", "mask project/a/b/key"},
		},
		{
			name: "denial inside a denial", deny: []string{"a", "a/b/key"},
			expected: []string{"bind project", "mask project/a"},
		},
		{name: "denial outside every grant", deny: []string{"~/data"}, expected: []string{"bind project"}},
		{
			name: "missing denied paths", deny: []string{"file", "directory/"},
			expected: []string{"bind project", "mask project/directory directory-stub", "mask project/file file-stub"},
		},
		{
			name: "missing denied path in a read-only grant", readOnly: []string{"~/data"}, deny: []string{"~/data/new"},
			expected: []string{"bind data read-only", "bind project"}, expectedMasks: []string{"mask data/new"},
		},
		{
			name: "writable inside read-only", readOnly: []string{"~/data"}, readWrite: []string{"~/data/sub"},
			expected: []string{"bind data read-only", "bind data/sub", "bind project"},
		},
		{
			name: "grant through a symlink", readOnly: []string{"~/link"},
			expected: []string{"bind data read-only", "bind project", "symlink link"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Setenv("TMPDIR", "/var/tmp")
			home := t.TempDir()
			if output, err := exec.Command("sh", "-ec", `cd "$0";`+setUp, home).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			options := policy.Options{Dir: home + "/project", Environ: []string{"HOME=" + home}}
			options.ReadWrite = test.readWrite
			options.ReadOnly = test.readOnly
			options.Deny = test.deny
			loaded, err := policy.Load(options)
			if err != nil {
				t.Fatal(err)
			}
			files, err := loaded.Resolve(policy.Command{Args: []string{"true"}})
			if err != nil {
				t.Fatal(err)
			}
			plan, err := buildPlan(planInput{files: files, stubs: recordedStubs{}})
			if steps := describeSteps(plan.Steps, home); err != nil || !slices.Equal(steps, test.expected) {
				t.Errorf("got steps %q and error %v, expected %q", steps, err, test.expected)
			}
			if masks := describeSteps(plan.DeferredMasks, home); !slices.Equal(masks, test.expectedMasks) {
				t.Errorf("got deferred masks %q, expected %q", masks, test.expectedMasks)
			}
		})
	}
}
