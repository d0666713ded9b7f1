package policy

import (
	"github.com/sluice/sluice/policy/autoexec"
	"github.com/sluice/sluice/policy/gitconfig"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/git"
)

// BuildQuarantineScope returns the files that the command can write and that a program on the host later executes.
func (r *Resolved) BuildQuarantineScope() autoexec.Scope { return r.git.BuildQuarantineScope() }

// ListAutoExecuted returns the protected files of the project, grouped by the program that executes them.
func (r *Resolved) ListAutoExecuted() []autoexec.Group { return r.protector.ListGroups(ProjectFile) }

// ListTrackedDenials returns the denied paths that Git's index lists. Git can still show their content.
func (r *Resolved) ListTrackedDenials() []string { return r.git.ListTrackedDenials() }

// FindGitExclusion returns the exclude file and the pattern that make Git ignore path, or empty strings.
func (r *Resolved) FindGitExclusion(path string) (excludeFile, pattern string) {
	return r.git.FindExclusion(path)
}

// MaskGitConfig returns the text of a repository's configuration with placeholder tokens instead of secrets.
func (r *Resolved) MaskGitConfig(text []byte) []byte { return r.git.MaskConfigText(text) }

// IsSafeGitLocation reports whether the value of entry in config refers neither to a program nor to
// a repository whose hooks a sandboxed command can write. Relative paths start at workTree.
func (r *Resolved) IsSafeGitLocation(entry gitconfig.Entry, config gitconfig.Config, workTree string) bool {
	return r.git.IsSafeLocation(entry, config, workTree)
}

// ApproveRemote allows Git's credentials for remote, which a sandboxed command may have added. It returns the URLs.
func (r *Resolved) ApproveRemote(remote string) ([]string, error) { return r.git.ApproveRemote(remote) }

// MarkAddedRemotes records that a sandboxed command added the remotes that are in after and not in before.
func MarkAddedRemotes(host *hostenv.Host, commonDir string, before, after gitconfig.Config) error {
	return git.MarkAddedRemotes(host, commonDir, before, after)
}

// MarkAddedAlternates records that a sandboxed command added the entries of an alternates file that are in after
// and not in before, so that no later policy grants them.
func MarkAddedAlternates(host *hostenv.Host, before, after []byte) error {
	return git.MarkAddedAlternates(host, before, after)
}

// ListGitServers returns the HTTP and HTTPS servers of the repository's remotes and of the URLs in Git's arguments.
func (r *Resolved) ListGitServers() []Destination { return r.git.ListServers() }

// GetGitConfig returns the value of key, in lower case, in the user's and the repository's configuration.
func (r *Resolved) GetGitConfig(key string) string { return r.git.GetConfig().Get(key) }
