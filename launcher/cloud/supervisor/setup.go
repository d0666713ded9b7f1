package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

// GitCredentialCommand is the hidden subcommand of sluice-cloud that Git's configuration in a pod names as its helper.
const GitCredentialCommand = "git-credential-pod"

// getSettingsPath returns the file that marks the session as configured.
func (s *supervisor) getSettingsPath() string { return filepath.Join(s.StateDir, "settings.json") }

func (s *supervisor) isConfigured() bool { return pathutil.Exists(s.getSettingsPath()) }

func (s *supervisor) getStatus() cloud.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cloud.Status{ID: s.Spec.ID, IsConfigured: s.isConfigured(), HasGitCredentials: s.credentials.Git != nil}
}

// applySetup works once, so that a device with other settings cannot change the policy by connecting.
func (s *supervisor) applySetup(setup cloud.Setup) error {
	if s.isConfigured() {
		return errors.New("the session is configured already")
	}
	located, err := policy.Locate(policy.Options{Dir: s.Root})
	if err != nil {
		return err
	}
	if setup.TrustedProjectFile != nil {
		err = located.Host.WriteTrustRecord(located.Host.Dir, setup.TrustedProjectFile)
	}
	if s.OwnsHome {
		err = errors.Join(err, writeFile(located.Host.SettingsFile(), setup.Settings), writeGitConfig(located, setup))
	}
	if err != nil {
		return err
	}
	return writeFile(s.getSettingsPath(), setup.Settings)
}

func writeFile(path string, content []byte) error {
	return pathutil.WriteFileAtomically(path, content, 0o600, pathutil.KeepMode)
}

func writeGitConfig(located *policy.Policy, setup cloud.Setup) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	helper := "!" + textutil.QuoteWords(executable, GitCredentialCommand)
	config := gitconfig.Config{{Section: "credential", Name: "helper", Value: helper}}
	for _, entry := range []gitconfig.Entry{
		{Section: "user", Name: "name", Value: setup.GitName},
		{Section: "user", Name: "email", Value: setup.GitEmail},
	} {
		if entry.Value != "" {
			config = append(config, entry)
		}
	}
	return writeFile(filepath.Join(located.Host.Home, ".gitconfig"), []byte(config.String()))
}

func (s *supervisor) addCredentials(added cloud.Credentials) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.credentials.Variables, added.Variables)
	if len(added.Git) > 0 {
		s.credentials.Git = added.Git
	}
}

// buildEnvironment returns the host's environment for a command. Of the clients' variables it has those that
// current or extraNames name: any other could reach the command with its real value.
func (s *supervisor) buildEnvironment(current *policy.Policy, command cloud.Command, extraNames []string) []string {
	names := slices.Concat(extraNames, []string{cloud.GitHubTokenVariable})
	environ := os.Environ()
	for _, entry := range slices.Concat(current.Settings.List(settings.PassEnv), current.Settings.List(settings.Secrets)) {
		names = append(names, entry.VariableName())
		if !s.OwnsHome { // a local supervisor inherits the environment of the client that has resumed it
			isNamed := func(pair string) bool { return strings.HasPrefix(pair, entry.VariableName()+"=") }
			environ = slices.DeleteFunc(environ, isNamed)
		}
	}
	if command.Terminal != "" {
		environ = append(environ, "TERM="+command.Terminal)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		if value, isSet := s.credentials.Variables[name]; isSet {
			environ = append(environ, fmt.Sprint(name, "=", value))
		}
	}
	return environ
}
