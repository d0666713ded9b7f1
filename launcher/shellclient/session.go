package shellclient

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// SocketSuffix follows a session's name in the name of its socket for sluice-sh.
const SocketSuffix = ".shell"

// SessionVariable names the session to use in place of the project's own.
const SessionVariable = "SLUICE_SESSION"

// maxLabelLength leaves room for the rest of a session's name.
const maxLabelLength = 24

// Target identifies a session, and describes it if it must be started.
type Target struct {
	Name string
	// Agent is the name of an agent's profile, or "".
	Agent string
	Dir   string
}

// NewTarget returns the session for the project that contains directory.
func NewTarget(agentName, directory string) Target {
	root := findProjectRoot(directory)
	if name := os.Getenv(SessionVariable); name != "" {
		return Target{Name: name, Agent: agentName, Dir: root}
	}
	hash := fnv.New64a()
	hash.Write([]byte(agentName + "\x00" + root))
	label := strings.Map(keepNameCharacter, agentName+"-"+filepath.Base(root))
	label = strings.TrimLeft(label[:min(len(label), maxLabelLength)], "-")
	return Target{Name: "sh-" + label + "-" + strconv.FormatUint(hash.Sum64(), 36), Agent: agentName, Dir: root}
}

func keepNameCharacter(character rune) rune {
	if strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", character) {
		return character
	}
	return -1
}

// findProjectRoot returns the root of the work tree that contains directory, or else directory.
// A work tree that holds the home directory does not count.
func findProjectRoot(directory string) string {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME")) // without one, only the root ends the search
	for ancestor := directory; ancestor != home && ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if _, err := os.Lstat(filepath.Join(ancestor, ".git")); err == nil {
			return ancestor
		}
	}
	return directory
}
