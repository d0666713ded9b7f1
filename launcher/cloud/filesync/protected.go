package filesync

import (
	"path/filepath"

	"github.com/sluice/sluice/fsguard/quarantine"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/pathrule"
)

// isProtected reports whether a command's write to absolutePath fails or is quarantined.
func isProtected(resolved *policy.Resolved, absolutePath string) bool {
	return resolved.IsQuarantined(absolutePath) || !resolved.Decide(absolutePath, pathrule.ReadWrite).Allowed
}

// approver keeps the session's running commands from quarantining the protected files of a push.
type approver struct {
	host     *hostenv.Host
	resolved *policy.Resolved
	root     string
}

// needsApproval reports false if a is nil.
func (a *approver) needsApproval(name string) bool {
	return a != nil && isProtected(a.resolved, filepath.Join(a.root, name))
}

// commitChange calls commit, which gives change.Path the version change.After. content is the data that the client
// has sent, since a command can change the file itself at any time.
func (a *approver) commitChange(change fileChange, content []byte, commit func() error) error {
	if !a.needsApproval(change.Path) {
		return commit()
	}
	var approved quarantine.Entry
	switch change.After.Kind {
	case kindSymlink:
		approved = quarantine.Entry{Type: quarantine.Symlink, Perm: 0o777, Content: content}
	case kindRegular, kindExecutable:
		mode := setExecutable(0o644, change.After.Kind)
		approved = quarantine.Entry{Type: quarantine.RegularFile, Perm: mode, Content: content}
	case kindAbsent, kindUnknown:
	}
	return quarantine.WriteApproved(a.host, filepath.Join(a.root, change.Path), approved, commit)
}
