// Package git adds what Git needs to a command's policy: grants for the repository and the user's configuration,
// protections for the files that Git executes outside the sandbox, and placeholder tokens for its credentials.
//
// It reads Git's files directly. It runs Git only to query a credential helper, when the proxy needs the secret.
package git

import (
	"slices"

	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/credential"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/quarantine"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/settings"
)

// State is Git's configuration and repository, as they were when one command's policy was resolved.
type State struct {
	ctx       *resolution.Context
	protector *quarantine.Protector

	repository *repository // nil outside a repository
	// dependencies are the directories that the .git file and the alternates files refer to, granted or not.
	dependencies   []dependency
	pointerMarkers []hostenv.Marker
	// configTexts caches the content of configuration files by path.
	configTexts map[string][]byte

	userFiles []userConfigFile
	// userConfig holds the entries of all userFiles.
	userConfig gitconfig.Config
	// isUserConfigTainted is set if a sandboxed command could have written one of the user's files.
	isUserConfigTainted bool

	// remoteScopes are the repositories in the remotes and in the command's arguments.
	remoteScopes []credential.Scope
	// enabledScopes are remoteScopes if auth.git is enabled.
	enabledScopes    []credential.Scope
	credentialSource settings.Source
	// maskedLines maps each line with a token in a repository's configuration to its masked form.
	maskedLines map[string]string
	// overriddenKeys are the keys that are set through the environment.
	overriddenKeys []string

	// These become the fields of the same names in [autoexec.Scope].
	scanRoots         []string
	repositories      []string
	redirectedGitDirs []string
	privateHooksDir   string
	privateIndexes    []autoexec.PrivateIndex

	workTreesWithHooks []string
}

// New returns a State without a repository or configuration. [State.Load] reads them.
func New(ctx *resolution.Context, protector *quarantine.Protector) *State {
	return &State{ctx: ctx, protector: protector, configTexts: map[string][]byte{}, maskedLines: map[string]string{}}
}

// WithContext returns a copy of s whose [State.SetConfig] modifies the environment of ctx.
func (s *State) WithContext(ctx *resolution.Context) *State {
	clone := *s
	clone.ctx = ctx
	clone.overriddenKeys = slices.Clone(s.overriddenKeys)
	return &clone
}

// Load finds the project's repository and reads the user's configuration. It adds no rule.
func (s *State) Load() error {
	found, err := s.findRepository()
	if err != nil {
		return err
	}
	s.repository = found
	if found != nil {
		s.ctx.Taint.SetProjectIsRepository()
	}
	return s.loadUserConfig()
}

// WorkTree returns the project's root if it is a Git work tree, else "".
func (s *State) WorkTree() string {
	if s.repository == nil {
		return ""
	}
	return s.ctx.ProjectRoot
}

// CommonDir returns the directory with the repository's configuration and objects, or "" outside a repository.
func (s *State) CommonDir() string {
	if s.repository == nil {
		return ""
	}
	return s.repository.commonDir
}

// DisableAutoDetach keeps Git's automatic maintenance in the foreground. A detached `git gc` would be killed
// with the sandbox: it would never complete, and would leave its lock files in the repository.
func (s *State) DisableAutoDetach() {
	s.SetConfig("gc.autoDetach", "false")
	s.SetConfig("maintenance.autoDetach", "false")
}
