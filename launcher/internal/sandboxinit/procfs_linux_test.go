package sandboxinit

import "testing"

func TestParseProcessStatAcceptsAnyName(t *testing.T) {
	for _, name := range []string{"tee", "", "a) R 1 (b", "line\nbreak"} {
		text := "42 (" + name + ") S 1 40 41 0 -1 4194368 0 0 0 0 7 5 0 0 20 0 3 0 100\n"
		expected := processStat{pid: 42, parentPID: 1, name: name, state: 'S', session: 41, cpuTicks: 12, threadCount: 3,
			group: 40, startTicks: 100}
		actual, err := parseProcessStat([]byte(text))
		if err != nil || actual != expected {
			t.Errorf("parseProcessStat(%q) = %+v, %v; expected %+v", text, actual, err, expected)
		}
	}
}
