package policy

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// ProjectFile is the name of a project's settings file.
const ProjectFile = ".sluice.json"

// Project is the Git work tree that contains the working directory, or else that directory.
type Project struct {
	Root string
	// Trusted is set when the project's settings file applies in full.
	Trusted bool

	enclosing []string // the work trees that contain Root, outermost last
}

func findProject(host *hostenv.Host) Project {
	var workTrees []string
	for dir := range pathutil.Ancestors(host.Dir) {
		if host.ContainsHome(dir) || dir == host.TmpDir || dir == host.VarTmpDir {
			break
		}
		if pathutil.Exists(filepath.Join(dir, ".git")) {
			workTrees = append(workTrees, dir)
		}
	}
	if len(workTrees) == 0 {
		return Project{Root: host.Dir}
	}
	return Project{Root: workTrees[0], enclosing: workTrees[1:]}
}

// ProjectSettings returns the text of the project's settings file and its entries.
func (p *Policy) ProjectSettings() ([]byte, []settings.Entry, error) {
	text, document, err := p.readScope(ProjectScope)
	if err == nil && text == nil {
		err = p.Source(ProjectScope).Errorf("%w", fs.ErrNotExist)
	}
	if err != nil {
		return nil, nil, err
	}
	return text, document.Entries, nil
}

// Trust lets the project's settings file apply in full while its content is exactly text.
func (p *Policy) Trust(text []byte) error {
	return p.Host.WriteTrustRecord(p.Project.Root, text)
}

// Distrust revokes the trust in the project's settings file.
func (p *Policy) Distrust() error { return os.RemoveAll(p.trustRecordPath()) }

func (p *Policy) trustRecordPath() string { return p.Host.TrustRecordPath(p.Project.Root) }
