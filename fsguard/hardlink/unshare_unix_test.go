//go:build unix

package hardlink

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createProject returns the options for an empty project, next to which lies the file "stored".
func createProject(t *testing.T) Options {
	home, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	options := Options{
		Root:            filepath.Join(home, "project"),
		Home:            home,
		RecordDirectory: filepath.Join(home, "records"),
		LockPath:        filepath.Join(home, "lock"),
		IsWritable:      func(string) bool { return true },
	}
	requireNoError(t, os.Mkdir(options.Root, 0o700))
	runShell(t, options, "echo content >../stored")
	return options
}

// runShell runs script in the project. Its function "add PATH" links PATH to the stored file.
func runShell(t *testing.T, options Options, script string) {
	t.Helper()
	command := exec.Command("sh", "-ec", `add() { mkdir -p "${1%/*}"; ln ../stored "$1"; }; `+script)
	command.Dir = options.Root
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// runUnshare waits first, so that the record gets no racy markers, which would cause a scan by themselves.
func runUnshare(t *testing.T, options Options) {
	t.Helper()
	time.Sleep(2 * timestampGranularity)
	requireNoError(t, Unshare(t.Context(), options))
}

func TestUnshareDetectsLaterLinks(t *testing.T) {
	const manyDirectories = "mkdir $(seq 100); "
	const gitDirectory = "mkdir -p .git/objects/pack .git/refs; touch .git/HEAD; "
	const modules = "mkdir -p .git/modules/a/b/refs; touch .git/modules/a/b/HEAD; "
	const bunLockfile = `echo '{"packages": {"a": [], "a/@s/b": [],},}' >bun.lock; `
	tests := []struct{ name, before, after string }{
		{"first install", ":", "add node_modules/a/f"},
		{"pnpm", "add node_modules/.pnpm/a/f", "add node_modules/.pnpm/a/g; touch node_modules/.modules.yaml"},
		{"scoped package", "add node_modules/@s/a/f", "add node_modules/@s/b/f"},
		{"nested package", "add node_modules/a/node_modules/b/f", "add node_modules/a/node_modules/c/f"},
		{"first nested package of Bun", bunLockfile + "add node_modules/a/f", "add node_modules/a/node_modules/@s/b/f"},
		{"workspace", manyDirectories + "mkdir -p z/y/x; touch z/y/x/package.json", "add z/y/x/node_modules/f"},
		{"new workspace", manyDirectories + "mkdir -p z/y; touch z/y/package.json", "add z/x/node_modules/f"},
		{"moved project", "mkdir -p ../p/q/node_modules; ln ../stored ../p/q/node_modules/f", "mv ../p ."},
		{"recreated directory", "add a/node_modules/f", "rm -r a; add a/b/node_modules/f"},
		{"directory without a manifest", "mkdir tools", "add tools/e/bin/f; touch tools/e/pyvenv.cfg"},
		{"directory becomes an environment", "mkdir e", "add e/bin/f; touch e/pyvenv.cfg"},
		{"site-packages", "add e/lib/p/site-packages/f; touch e/pyvenv.cfg", "add e/lib/p/site-packages/g"},
		{"project is an environment", "touch pyvenv.cfg setup.py; mkdir web", "add web/node_modules/f"},
		{"target directory", ":", "add vendor/a/f; mkdir vendor/a-1.dist-info"},
		{"source of cp -al", "add node_modules/a/package.json", "ln -f node_modules/a/package.json ../stored"},
		{"empty repository", gitDirectory, "add .git/objects/pack/f"},
		{"first LFS object", gitDirectory, "add .git/lfs/objects/aa/bb/f"},
		{"first submodule", gitDirectory, modules + "add .git/modules/a/b/objects/aa/bb"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			options := createProject(t)
			runShell(t, options, test.before)
			runUnshare(t, options)
			runShell(t, options, test.after)
			runShell(t, options, `test -n "$(find ../stored -links +1)"`)
			runUnshare(t, options)
			runShell(t, options, `test -z "$(find . -type f -links +1)"`)
		})
	}
}

func TestUnshareKeepsContentModeAndModificationTime(t *testing.T) {
	options := createProject(t)
	runShell(t, options, "chmod 541 ../stored; add node_modules/f")
	runUnshare(t, options)
	runShell(t, options, "cmp ../stored node_modules/f")
	stored, err := os.Stat(filepath.Join(options.Home, "stored"))
	requireNoError(t, err)
	copied, err := os.Stat(filepath.Join(options.Root, "node_modules/f"))
	requireNoError(t, err)
	if os.SameFile(stored, copied) || copied.Mode() != stored.Mode() || !copied.ModTime().Equal(stored.ModTime()) {
		t.Errorf("the copy is %+v, and the original is %+v", copied, stored)
	}
}

func TestUnshareKeepsLinksInsideProjectAndOutsideInstalls(t *testing.T) {
	options := createProject(t)
	runShell(t, options, "add node_modules/f; add data/f; touch source; ln source node_modules/injected")
	runUnshare(t, options)
	runShell(t, options, "test source -ef node_modules/injected; test data/f -ef ../stored")
	runShell(t, options, "test ! node_modules/f -ef ../stored")
}

func TestUnshareFollowsNoSymlink(t *testing.T) {
	options := createProject(t)
	runShell(t, options, "add ../other/f; add a/node_modules/f; ln -s ../other node_modules")
	runShell(t, options, "ln -s ../../../other a/node_modules/other; ln -s ../../../stored a/node_modules/file")
	runUnshare(t, options)
	runShell(t, options, "test ../other/f -ef ../stored; test -L a/node_modules/file")
	runShell(t, options, "test ! a/node_modules/f -ef ../stored")
}

func TestUnshareRemovesLeftoverOfKilledRun(t *testing.T) {
	options := createProject(t)
	runShell(t, options, "add node_modules/"+temporaryPrefix+"A")
	runUnshare(t, options)
	runShell(t, options, "rmdir node_modules")
}

func TestExpiredRecordCausesFullScan(t *testing.T) {
	options := createProject(t)
	runShell(t, options, "add node_modules/a/f")
	runUnshare(t, options)
	runShell(t, options, "add node_modules/a/g")
	runUnshare(t, options)
	runShell(t, options, "test node_modules/a/g -ef ../stored")
	path := getRecordPath(options.RecordDirectory, options.Root)
	expired := loadRecord(path)
	expired.createdAt = expired.createdAt.Add(-recordTTL)
	requireNoError(t, expired.save(path))
	runUnshare(t, options)
	runShell(t, options, "test ! node_modules/a/g -ef ../stored")
}

func TestRecordRoundTripsAndRejectsTruncation(t *testing.T) {
	expected := newRecord()
	expected.createdAt = time.Unix(1700000000, 0)
	state := marker{path: "/a\n\xff", inode: 1, ctime: 2, isRacy: true}
	expected.directories[state.path] = state
	expected.installs["/b"] = &install{path: "/b", rule: installRules[0], markers: []marker{state}}
	data := expected.encode()
	actual := decodeRecord(data)
	if !reflect.DeepEqual(actual, expected) {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
	for length := range data {
		if decodeRecord(data[:length]) != nil {
			t.Errorf("the first %d bytes were accepted", length)
		}
	}
	if decodeRecord(append([]byte("other-"), data...)) != nil {
		t.Error("another version was accepted")
	}
}
