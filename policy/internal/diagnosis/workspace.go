package diagnosis

import (
	"bytes"
	"path/filepath"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
)

// workspaceKind describes how programs recognize the root of a workspace, where they keep its lock file.
type workspaceKind struct {
	programs []string
	// manifest is the name of a file in the root, which contains keyword.
	manifest, keyword string
}

var workspaceKinds = []workspaceKind{
	{[]string{"npm", "npx", "yarn", "bun"}, "package.json", `"workspaces"`},
	{[]string{"pnpm", "pnpx"}, "pnpm-workspace.yaml", "packages"},
	{[]string{"cargo"}, "Cargo.toml", "[workspace"},
	{[]string{"go"}, "go.work", "use"},
	{[]string{"uv"}, "pyproject.toml", "[tool.uv.workspace]"},
	{[]string{"mvn", "mvnw"}, "pom.xml", "<modules>"},
	{[]string{"gradle", "gradlew"}, "settings.gradle", "include"},
	{[]string{"gradle", "gradlew"}, "settings.gradle.kts", "include"},
}

// checkWorkspaceRoot finds the nearest workspace root of a package manager, if the command could not write it.
func checkWorkspaceRoot(e *Evidence) []Finding {
	var findings []Finding
	for _, kind := range workspaceKinds {
		if e.listCalls(kind.programs...) == nil {
			continue
		}
		for directory := range pathutil.Ancestors(e.Context.Dir) {
			manifest := e.Context.Taint.ReadConfig(filepath.Join(directory, kind.manifest))
			if !bytes.Contains(manifest, []byte(kind.keyword)) {
				continue
			}
			if denial, isDenied := e.FindDenial(directory, pathrule.AccessWrite); isDenied {
				denial.Reason = "it is the workspace's root, and " + denial.Reason
				findings = append(findings, denial)
			}
			break
		}
	}
	return findings
}
