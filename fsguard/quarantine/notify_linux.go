package quarantine

import "github.com/sluice/sluice/fsguard/internal/inotify"

// changeNotifier signals changes to watched names. Without an inotify instance it signals none.
type changeNotifier struct {
	watcher *inotify.Watcher
}

func newChangeNotifier(sandbox Sandbox) *changeNotifier {
	watcher, err := inotify.New(inotify.EntryEvents | inotify.ContentEvents)
	if err != nil {
		return &changeNotifier{} // polling remains
	}
	sandbox.Retain(watcher.Descriptor())
	return &changeNotifier{watcher: watcher}
}

func (n *changeNotifier) changes() <-chan struct{} {
	if n == nil || n.watcher == nil {
		return nil
	}
	return n.watcher.Changed
}

// add reports whether any of the names was not watched before.
func (n *changeNotifier) add(names map[string][]string) bool {
	isNew := false
	for directory, list := range names {
		if n.watcher != nil && n.watcher.Add(directory, list...) {
			isNew = true
		}
	}
	return isNew
}

func (n *changeNotifier) close() {
	if n != nil && n.watcher != nil {
		go n.watcher.Close() // blocks for milliseconds if the sandbox has already closed its descriptor
	}
}
