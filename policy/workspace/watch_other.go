//go:build !linux

package workspace

// watcher is never created, so every scan is a full one.
type watcher struct{ isComplete bool }

func newWatcher() *watcher                               { return nil }
func (*watcher) addDirectory(int, string)                {}
func (*watcher) markDirty(string, bool)                  {}
func (*watcher) takeDirtyPaths() (map[string]bool, bool) { return nil, false }
func (*watcher) close()                                  {}
