package store_test

import (
	"testing"

	"github.com/sluice/sluice/fsguard/internal/testproject"
	"github.com/sluice/sluice/fsguard/store"
)

func TestCleanSkipsAProjectInUse(t *testing.T) {
	project := testproject.New(t, "")
	host := project.LoadPolicy().Host
	opened, err := store.OpenProject(host, project.Resolve("sh"))
	testproject.RequireNoError(t, err)
	project.RunOnHost("seq 2000 >" + store.ListUsage(host, project.Options.Dir)[0].Dir + "/file")
	for _, expectedBusyCount := range []int{1, 0} {
		busyCount, err := store.Clean(host, "")
		usage := store.ListUsage(host, project.Options.Dir)[0]
		if err != nil || busyCount != expectedBusyCount || (usage.Bytes > 0) != (busyCount > 0) {
			t.Fatalf("got %d busy projects, usage %+v and error %v, expected %d", busyCount, usage, err, expectedBusyCount)
		}
		if busyCount > 0 {
			opened.Close()
		}
	}
}
