package agentrun

import (
	"os"
	"testing"

	"github.com/sluice/sluice/policy/pathutil"
)

func TestCreateChannelDirRemovesOnlyUnlockedDirectories(t *testing.T) {
	parent := t.TempDir()
	createDir := func() *os.File {
		directory, err := createChannelDir(parent)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { directory.Close() })
		return directory
	}
	locked := createDir()
	stale := createDir()
	stale.Close()
	createDir()
	if !pathutil.Exists(locked.Name()) || pathutil.Exists(stale.Name()) {
		t.Errorf("expected %s to exist, and %s to be removed", locked.Name(), stale.Name())
	}
}
