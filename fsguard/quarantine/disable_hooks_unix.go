//go:build unix

package quarantine

// DisablePrivateHooks keeps the read-only mount on the hooks directory for the whole run. It must be called, before
// [Monitor.RecordBaseline], if the private copy is not mounted under that mount.
func (m *Monitor) DisablePrivateHooks() { m.state.Scope.PrivateHooksDir = "" }
