//go:build unix

package launcher

import "syscall"

// Pause stops every sandboxed process until resume is called.
func (s *Session) Pause() (resume func()) {
	s.sandbox.SignalAll(syscall.SIGSTOP)
	return func() { s.sandbox.SignalAll(syscall.SIGCONT) }
}
