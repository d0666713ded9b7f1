package quarantine

// changeNotifier signals nothing on macOS, where the monitor polls.
type changeNotifier struct{}

func newChangeNotifier(Sandbox) *changeNotifier { return &changeNotifier{} }

func (*changeNotifier) changes() <-chan struct{}     { return nil }
func (*changeNotifier) add(map[string][]string) bool { return false }
func (*changeNotifier) close()                       {}
