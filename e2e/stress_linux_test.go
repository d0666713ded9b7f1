package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/e2e/lab"
	"github.com/sluice/sluice/launcher"
)

var stress = flag.Bool("stress", false, "run the load tests at full size")

func selectSize(short, full int) int {
	if *stress {
		return full
	}
	return short
}

type usage struct{ descriptors, goroutines, heapMiB int }

func measureUsage() usage {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	fds, _ := filepath.Glob("/proc/self/fd/*")
	// The proxy keeps a fixed number of pipes for good.
	fds = slices.DeleteFunc(fds, func(fd string) bool {
		target, _ := os.Readlink(fd)
		return strings.HasPrefix(target, "pipe:")
	})
	return usage{len(fds), runtime.NumGoroutine(), int(m.HeapAlloc >> 20)}
}

// The proxy runs in the test's own process, so that its goroutines can be counted.
func TestStressConnections(t *testing.T) {
	var origin net.Listener
	requireNoError(t, lab.RunInNamespace(testLab.Outside, func() (err error) {
		origin, err = net.Listen("tcp", lab.Internet.V4.String()+":0")
		return err
	}))
	defer origin.Close()
	go func() { _ = http.Serve(origin, testLab.Mux) }()

	var config launcher.Config
	config.AllowHosts = []string{lab.Internet.V4.String()}
	s, _ := openSession(t, config, "")
	soak := func(open, short int) {
		if out, err := runShell(s, fmt.Sprint("probe soak ", origin.Addr(), " ", open, " ", short, " 2>&1")); err != nil {
			t.Fatalf("%v: %.2000s", err, out)
		}
	}
	soak(3, 3)
	soak(3, 3) // a session starts to watch the project at its second command
	before := measureUsage()
	soak(selectSize(300, 5000), selectSize(3000, 200_000))
	var after usage
	// The runtime keeps each goroutine's record, and the poller each descriptor's.
	const keptMiB = 12
	if !waitUntil(func() bool {
		after = measureUsage()
		return after.descriptors <= before.descriptors && after.goroutines <= before.goroutines &&
			after.heapMiB <= before.heapMiB+keptMiB
	}) {
		t.Error("it did not return to its start")
	}
	t.Logf("before %+v, after %+v", before, after)
}

func TestStressKills(t *testing.T) {
	u := newUser(t)
	sh := func(script string) commandResult { return runCommand(t, u.Command("bash", "-ec", script)) }
	sh(
		`touch package.json; mkdir ~/.npm; echo warm >~/.npm/old; sluice config add blockedHosts 198.51.100.1; sluice run -c 'echo kept >~/.npm/kept'`,
	)
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	launch := func(i int) []string {
		if i%10 == 0 {
			return []string{"config", "add", "blockedHosts", fmt.Sprint("198.51.100.2:", i+1)}
		}
		return []string{
			"run",
			"--deny",
			".env",
			"--deny",
			fmt.Sprintf("a/b%d/c", i%3),
			"--deny",
			fmt.Sprint("own", i),
			"-c",
			fmt.Sprintf(
				"echo >~/.npm/f%d; setsid sleep 600 & PROBE_TIMEOUT=30s probe reach udp 203.0.113.10:7007 && curl -fs http://web.example.test/ok && ! touch .env/x",
				i,
			),
		}
	}

	const width = 50
	var mu sync.Mutex
	var saved []string
	killed := 0
	finished := 0
	// Kills are spread over the time that a launch lately took under this load.
	lately := time.Second
	var workers sync.WaitGroup
	for w := range width {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(w)))
			for i := w; i < selectSize(100, 1000); i += width {
				var out strings.Builder
				cmd := u.Command("sluice", launch(i)...)
				cmd.Stderr = &out
				began := time.Now()
				if err := cmd.Start(); err != nil {
					t.Error(err)
					return
				}
				mu.Lock()
				delay := time.Duration(random.Float64() * 1.5 * float64(lately))
				mu.Unlock()
				if random.IntN(4) > 0 {
					defer time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }).Stop()
				}
				err := cmd.Wait()
				mu.Lock()
				switch {
				case cmd.ProcessState.ExitCode() < 0:
					killed++
				case err != nil:
					t.Errorf("launch %d: %v: %s", i, err, &out)
				case cmd.Args[1] == "config":
					saved = append(saved, cmd.Args[4])
				default:
					finished = finished + 1
					lately = time.Since(began)
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("%d killed, %d finished", killed, finished)
	if killed == 0 || finished == 0 {
		t.Error("the test needs both")
	}

	var left commandResult
	if !waitUntil(func() bool {
		left = runCommand(t, u.Command("pgrep", "-a", "-r", "DRSTt", "-u", strconv.Itoa(u.ID)))
		return left.stdout == ""
	}) {
		t.Errorf("orphans:\n%s", left.stdout)
	}
	if r := sh(
		`sluice run -c 'cat ~/.npm/old ~/.npm/kept'; ls -A . ~/.local/state/sluice/runs ~/.npm; ls .git | grep -E 'lock|commondir|worktree' || true
		find ~/.local ~/.config \( -type f -o -type d \) -readable -exec flock -n {} true \; -o -readable ! -type l ! -type s ! -type p -print 2>/dev/null || true`,
	); r.stdout !=
		"warm\nkept\n.:\n.git\npackage.json\n\n"+u.Home+"/.local/state/sluice/runs:\n\n"+u.Home+"/.npm:\nold\n" {
		t.Errorf("after the next run: %+v", r)
	}
	if now, _ := os.ReadFile("/proc/self/mountinfo"); string(now) != string(mounts) {
		t.Errorf("the mounts changed:\n%s", now)
	}
	listed := strings.Fields(sh("sluice config get blockedHosts").stdout)
	for _, host := range append(saved, "198.51.100.1") {
		if !slices.Contains(listed, host) {
			t.Errorf("the settings lost %s", host)
		}
	}
	log, err := os.ReadFile(u.Home + "/.local/state/sluice/log.jsonl")
	requireNoError(t, err)
	for line := range strings.Lines(string(log)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a torn line: %q", line)
		}
	}
}
