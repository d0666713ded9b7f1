package diagnosis

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/internal/shellparse"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// maxSourceFiles bounds the number of files that are searched for a variable.
const maxSourceFiles = 64

var (
	// interpreters run the script that their arguments name.
	interpreters = []string{"python", "node", "bun", "deno", "tsx", "ruby", "perl", "php", "source", "."}
	// scriptRunners run the entries of "scripts" in package.json.
	scriptRunners = []string{"npm", "pnpm", "yarn", "bun"}
	// toolConfigs maps a program to the project files in which it expands variables.
	toolConfigs = map[string][]string{
		"make":    {"GNUmakefile", "Makefile", "makefile"},
		"just":    {"justfile", "Justfile"},
		"mvn":     {"pom.xml", ".mvn/settings.xml"},
		"mvnw":    {"pom.xml", ".mvn/settings.xml"},
		"gradle":  gradleFiles,
		"gradlew": gradleFiles,
		"pip":     {"requirements.txt"},
		"tox":     {"tox.ini"},
		"bundle":  {"Gemfile"},
		"rails":   {"config/database.yml"},
		"prisma":  {"prisma/schema.prisma", "prisma.config.ts"},
	}
	gradleFiles = []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
)

// source is text that may refer to a variable.
type source struct {
	// name is the subject of "uses", such as "the command" or a file name.
	name string
	text string
}

// checkRemovedVariables finds the removed variables that the command, its scripts or its tools' configuration use.
func checkRemovedVariables(e *Evidence) []Finding {
	if len(e.RemovedCredentials) == 0 {
		return nil
	}
	sources := e.listSources()
	var findings []Finding
	for _, name := range e.RemovedCredentials {
		if registryFindings := e.checkRegistryToken(name); registryFindings != nil {
			findings = append(findings, registryFindings...)
			continue
		}
		quoted := regexp.QuoteMeta(name)
		reference := regexp.MustCompile("(\\$[{(]?|env\\.|printenv |ENV\\{|[\"'`])" + quoted + `\b`)
		index := slices.IndexFunc(sources, func(s source) bool { return reference.MatchString(s.text) })
		switch {
		case index >= 0:
			findings = append(findings, e.describeVariable(name, sources[index].name+" uses")...)
		case regexp.MustCompile(`\b` + quoted + `\b`).MatchString(e.Output):
			findings = append(findings, e.describeVariable(name, "the output names")...)
		}
	}
	return findings
}

func (e *Evidence) describeVariable(name, evidence string) []Finding {
	fix := settings.Fix{{Key: settings.PassEnv, Value: name}}
	if strings.Contains(e.Context.Host.Getenv(name), "://") {
		reason := evidence + " $" + name + ", from which a credential was removed"
		return newFinding(reason, fix.String()+", which lets the command read the credential", fix)
	}
	reason := evidence + " $" + name + ", which was removed because it looks like a credential"
	hint := "if it is sent in an HTTPS header, run with " + textutil.QuoteWords("--secret", name+"=HOST") +
		"; otherwise " + fix.String() + ", which lets the command read it"
	return newFinding(reason, hint, fix)
}

// listSources returns the command line, and the scripts and configuration files that it makes programs read.
func (e *Evidence) listSources() []source {
	var sources []source
	var paths []string
	calls := slices.Clone(e.Context.Calls)
	for _, call := range e.Context.Calls {
		sources = append(sources, source{name: "the command", text: strings.Join(call, " ")})
	}
	for _, script := range e.listPackageScripts() {
		sources = append(sources, source{name: "a script in package.json", text: script})
		calls = append(calls, shellparse.ListCalls([]string{"sh", "-c", script})...)
	}
	for _, call := range calls {
		program := shellparse.ProgramName(call)
		paths = append(paths, toolConfigs[program]...)
		paths = append(paths, call[0]) // a shell's script is a call of its own
		if program == "npx" && len(call) > 1 {
			paths = append(paths, toolConfigs[call[1]]...)
		}
		if slices.Contains(interpreters, program) || slices.Contains(interpreters, call[0]) {
			paths = append(paths, call[1:]...)
		}
	}
	for _, path := range paths[:min(len(paths), maxSourceFiles)] {
		if text := e.readProjectFile(path); !strings.Contains(text, "\x00") {
			sources = append(sources, source{name: filepath.Base(path), text: text})
		}
	}
	return sources
}

// listPackageScripts returns the scripts in package.json that the command line runs.
func (e *Evidence) listPackageScripts() []string {
	calls := e.listCalls(scriptRunners...)
	if calls == nil {
		return nil
	}
	var manifest struct{ Scripts map[string]string }
	// The package manager reports an invalid file.
	_ = json.Unmarshal(textutil.DecodeText([]byte(e.readProjectFile("package.json"))), &manifest)
	var scripts []string
	for _, word := range slices.Concat(calls...) {
		for _, name := range []string{"pre" + word, word, "post" + word} {
			if script := manifest.Scripts[name]; script != "" {
				scripts = append(scripts, script)
			}
		}
	}
	return scripts
}

// readProjectFile returns "" unless the command could read path, which may be relative to its working directory.
func (e *Evidence) readProjectFile(path string) string {
	decision := e.Context.Decide(path, pathrule.ReadOnly)
	if !decision.Allowed {
		return ""
	}
	return string(e.Context.Taint.ReadConfig(e.Context.Paths.HostPath(decision.Path)))
}
