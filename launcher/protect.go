package launcher

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sluice/sluice/policy"
)

// protectedFiles are the paths that [Session.Protect] keeps read-only.
type protectedFiles struct {
	// startMu is held for reading from the resolution of a command's file policy until the command runs.
	startMu sync.RWMutex

	mu    sync.Mutex
	paths []string // a path occurs once for each call that protects it
}

func (f *protectedFiles) list() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.paths)
}

func (f *protectedFiles) add(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paths = append(f.paths, path)
}

func (f *protectedFiles) remove(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	index := slices.Index(f.paths, path)
	f.paths = slices.Delete(f.paths, index, index+1)
}

// Protect makes an existing file of the caller's read-only, as Config.Protect does, for the file methods and for
// each command that starts before release is called. On Linux it also does so for the running processes.
func (s *Session) Protect(name string) (release func(), err error) {
	host := s.reloader.getLoaded().Host
	path, err := filepath.EvalSymlinks(host.Abs(name, host.Dir))
	if err != nil {
		return nil, fmt.Errorf("protect %s: %w", name, err)
	}
	s.protected.startMu.Lock()
	defer s.protected.startMu.Unlock()
	if s.sandbox.Capabilities().Mounts {
		if err := s.sandbox.ProtectFile(path); err != nil {
			return nil, fmt.Errorf("protect %s: %w", name, err)
		}
	}
	s.protected.add(path)
	return sync.OnceFunc(func() { s.protected.remove(path) }), nil
}

// resolveFiles resolves a command's file policy from the session's root.
func (s *Session) resolveFiles(p *policy.Policy, command policy.Command) (*policy.Resolved, error) {
	command.Finder = s.finder
	return p.WithProtected(s.protected.list()).Resolve(command)
}

// withViewFiles runs use with the file policy for one call of a file method.
func (s *Session) withViewFiles(use func(*policy.Policy, *policy.Resolved) error) error {
	p, err := s.reloader.loadForCommand()
	if err != nil {
		return err
	}
	if !s.isSandboxed(p) {
		return use(p, p.ResolveUnconfined())
	}
	files, err := s.resolveFiles(p, policy.Command{})
	if err != nil {
		return err
	}
	writable := p.WritableFiles(files)
	for i := range writable {
		writable[i].Reverted = false // only the changes of a command are reverted
	}
	removeWriter := s.reloader.addWriter(writable)
	defer removeWriter()
	return use(p, files)
}
