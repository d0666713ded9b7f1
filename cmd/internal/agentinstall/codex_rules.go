package agentinstall

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const ruleCheckTimeout = 10 * time.Second

// selectRestrictedCalls returns the calls that a rule of Codex's forbids or prompts for. Only those may follow the
// wrapper: Codex lifts its own sandbox, in which sluice cannot work, only if a rule allows every command in the text.
func (i *Installer) selectRestrictedCalls(projectDir string, calls [][]string) (restricted [][]string, _ error) {
	userFiles := i.Profile.ExpandPaths(i.host, []string{"rules/*.rules"})
	projectFiles, _ := filepath.Glob(filepath.Join(projectDir, ".codex/rules/*.rules")) // an invalid pattern has no match
	args := []string{"execpolicy", "check", "--resolve-host-executables"}
	var rules []byte
	for _, path := range slices.Concat(userFiles, projectFiles) {
		content, err := readOptionalFile(path)
		if err != nil {
			return nil, err
		}
		if bytes.Contains(content, []byte("forbidden")) || bytes.Contains(content, []byte("prompt")) {
			rules = append(rules, content...)
			args = append(args, "--rules", path)
		}
	}
	for _, call := range calls {
		if !bytes.Contains(rules, []byte(filepath.Base(call[0]))) { // saves a process for most commands
			continue
		}
		decision, err := i.askCodex(slices.Concat(args, []string{"--"}, call))
		if err != nil {
			return nil, fmt.Errorf("evaluate Codex's rules for %s: %w", call[0], err)
		}
		if decision != "" && decision != "allow" {
			restricted = append(restricted, call)
		}
	}
	return restricted, nil
}

func (i *Installer) askCodex(args []string) (decision string, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), ruleCheckTimeout)
	defer cancel()
	output, err := exec.CommandContext(ctx, i.findAgentProgram(), args...).Output()
	if err != nil {
		return "", err
	}
	var result struct{ Decision string }
	err = json.Unmarshal(output, &result)
	return result.Decision, err
}
