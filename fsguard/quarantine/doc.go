// Package quarantine reverts a sandboxed command's changes to files that programs outside the sandbox execute,
// and keeps the new content for review. It covers the paths that a read-only mount cannot: those that do not
// exist yet, and those that Git must be able to replace.
//
//	monitor, err := quarantine.Start(host, files, reporter)
//	err = monitor.RecordBaseline()                          // before the command starts
//	monitor.Watch(sandbox)                                  // while it runs
//	monitor.Close()                                         // after its last process has exited
//
// Guarantee: after Close, each protected path has its earlier state, or a state that cannot start a program, or
// content that the repository's history had before the run. Content is stored before it is removed. If the
// supervisor is killed, [Recover] does the same from the run's journal.
//
// Not protected: the time between a change and its detection. The kernel does not say which process changed a
// file, so a change that a program outside makes to an unmounted path during the run is quarantined too.
//
// It is not a supported API.
package quarantine
