package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// createRepository makes a clean Go and npm project with a remote, and fileCount files of about 1 KB, 20 to a directory.
func (b *bench) createRepository(name string, fileCount int) (dir string) {
	dir = b.user.Home + "/" + name
	b.runShell(fmt.Sprintf(`mkdir -p %[1]s; cd %[1]s; git init -q; git remote add origin https://git.example.test/app.git
		echo 'module app' >go.mod; echo {} >package.json
		awk 'BEGIN {
			for (n = 0; n < %[2]d / 20; n++) print "p" int(n / 100) "/d" n %% 100
		}' | tee ../directories | xargs mkdir -p
		awk '{
			for (n = 0; n < 20; n++) { path = $0 "/f" n; printf "%%s%%1000s\n", path, "" >path; close(path) }
		}' ../directories
		git -c core.looseCompression=1 -c core.bigFileThreshold=1 add .; git -c gc.auto=0 commit -qm first
		git gc -q; sleep 2; git status`, dir, fileCount))
	return dir
}

// newSubjectIn times a command line, whose words are separated by spaces, and then extraArgs.
func (b *bench) newSubjectIn(dir, name, line string, extraArgs ...string) subject {
	args := slices.Concat(strings.Fields(line), extraArgs)
	measure := func(cmd *exec.Cmd) float64 {
		cmd.Dir = dir
		return measureWallTime(cmd)
	}
	return b.buildSubjects(measure, args, wrapper{name: name, wrap: slices.Clone[[]string]})[0]
}

func (b *bench) measureCheckpoints() {
	const editScript = "echo $RANDOM >>p0/d0/f0"
	small := b.createRepository("small", 1_000)
	medium := b.createRepository("medium", 30_000)
	large := b.createRepository("large", 300_000)
	first := b.newSubjectIn(medium, "30,000 files", "sluice run true")
	printTable("the first checkpoint (ms)", 3, subject{first.name, func() float64 {
		b.runShell("cd " + medium + "; sluice history --clear")
		return first.measure()
	}})
	for _, dir := range []string{small, medium} {
		printTable("a single run in "+dir+" (ms)", 20,
			b.newSubjectIn(dir, "--no-checkpoint", "sluice run --no-checkpoint true"),
			b.newSubjectIn(dir, "with checkpoints", "sluice run true"),
			b.newSubjectIn(dir, "git status", "git status"))
	}
	for _, dir := range []string{medium, large} {
		printTable("a session command in "+dir+" (ms)", 40,
			b.newSubjectIn(dir, "--no-checkpoint", "sluice run --session off --no-checkpoint -c", "true"),
			b.newSubjectIn(dir, "with checkpoints", "sluice run --session on -c", "true"),
			b.newSubjectIn(dir, "editing a file", "sluice run --session on -c", editScript))
		b.runShell("cd " + dir + "; sluice session stop on; sluice session stop off")
	}
	var patterns []string
	for index := range 15 {
		patterns = append(patterns, "--deny", fmt.Sprint("**/*.secret", index))
	}
	printTable("a single run in "+large+" (ms)", 10,
		b.newSubjectIn(large, "no pattern", "sluice run true"),
		b.newSubjectIn(large, "15 patterns", "sluice run", append(patterns, "true")...))
	growthScript := `size() { du -sk ~/.local/state/sluice/checkpoints | cut -f1; }; cd "$0"; before=$(size)
		for n in $(seq 1000); do sluice run --session on -c "$1"; done; sluice session stop on >/dev/null
		echo $((($(size) - before) / 1024))`
	growth := readPrintedValue(b.user.Command("bash", "-ec", growthScript, medium, editScript))
	fmt.Printf("\nthe store's growth after 1,000 runs that each edit one file: %.0f MB\n", growth)
}
