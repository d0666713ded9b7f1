// Package agentrun runs a coding agent in one sandbox, and its shell commands in another.
//
// The two share the project and its /tmp, but no process, network or credential. The agent reaches the second
// only through a [sessiond.Channel].
package agentrun

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/agent"
	"github.com/sluice/sluice/policy/hostenv"
)

// findShellProgram returns the path of sluice-sh without symlinks.
func findShellProgram(p *policy.Policy) (string, error) {
	path, err := p.FindHelperExecutable("sluice-sh")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// PrepareWrappedCommands returns the launch for the commands of the agent name, which itself runs outside.
func PrepareWrappedCommands(name string) (agent.Launch, error) {
	launch := agent.Launch{Name: name, Part: agent.WrappedCommands}
	located, err := policy.Locate(policy.Options{})
	if err != nil {
		return launch, err
	}
	profile, err := agent.Load(located.Host, name)
	if err != nil {
		return launch, err
	}
	if profile.Install.Hook != "" && !profile.HookMarker(located.Host, located.Host.Dir).IsSet() {
		return launch, fmt.Errorf("the hook of %s has not been called in %s", profile.Title, located.Host.Dir)
	}
	launch.ShellProgram, err = findShellProgram(located)
	return launch, err
}

// createState creates what the agent would on its first start, since only an existing path can be mounted.
func createState(host *hostenv.Host, profile *agent.Profile) error {
	directories := slices.Concat([]string{profile.Home}, profile.State, profile.Caches, profile.Exchange)
	var err error
	for _, path := range profile.ExpandPaths(host, directories) {
		err = errors.Join(err, os.MkdirAll(path, 0o700))
	}
	for text, content := range profile.StateFiles {
		err = errors.Join(err, createMissingFile(profile.ExpandPath(host, text), content))
	}
	if err != nil {
		return fmt.Errorf("create the state of %s: %w", profile.Title, err)
	}
	return nil
}

func createMissingFile(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
