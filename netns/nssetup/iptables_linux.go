package nssetup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/coreos/go-iptables/iptables"
)

// The legacy backend locks a file that only root may open. No other process changes this namespace's rules,
// so each iptables process locks a file of its own.
const (
	lockFileVariable = "XTABLES_LOCKFILE"
	lockFilePath     = "/proc/self/status"
)

// maxRuleEdits bounds an incremental update. Each edit runs one process, so a larger change is a reload.
const maxRuleEdits = 16

var (
	errNoIPTables   = errors.New("no iptables command shares an executable with iptables-restore")
	errTooManyEdits = errors.New("too many rule edits for an incremental update")
)

// firewall is the iptables state of one address family.
type firewall struct {
	loaded *Family            // the rules in the kernel; nil before the first load and after a failure
	client *iptables.IPTables // nil until it is first needed
}

// apply makes the kernel's rules match family. After an error, no datagram is allowed if iptables works at all.
func (f *firewall) apply(family Family) error {
	previous := f.loaded
	f.loaded = nil
	if previous != nil && f.updateDatagramChain(*previous, family) == nil {
		f.loaded = &family
		return nil
	}
	// iptables-restore replaces whole tables, so it also repairs a partial update.
	err := runIPTablesRestore(family)
	if err == nil {
		f.loaded = &family
		return nil
	}
	if previous != nil && f.openClient(family) == nil {
		err = errors.Join(err, f.client.ClearChain(filterTable, datagramChain))
	}
	return fmt.Errorf("%w: %w%s", ErrFirewall, err, f.describeMissingTable(family))
}

func runIPTablesRestore(family Family) error {
	cmd := exec.Command(family.RestorePath)
	cmd.Stdin = strings.NewReader(formatRules(family))
	cmd.Env = []string{lockFileVariable + "=" + lockFilePath}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that it does not receive the terminal's SIGINT
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w): %s", family.RestorePath, err, bytes.Join(bytes.Fields(output), []byte(" ")))
	}
	return nil
}

// updateDatagramChain edits datagramChain from the rules of previous to those of next, and keeps the counters.
//
// In this order of edits, a datagram that both deny is never accepted, and one that both allow is never rejected.
func (f *firewall) updateDatagramChain(previous, next Family) error {
	insertRule := func(spec []string) error { return f.client.Insert(filterTable, datagramChain, 1, spec...) }
	appendRule := func(spec []string) error { return f.client.Append(filterTable, datagramChain, spec...) }
	deleteRule := func(spec []string) error { return f.client.Delete(filterTable, datagramChain, spec...) }
	steps := []struct {
		editRule func(spec []string) error
		ranges   []DatagramRange
		target   string
	}{
		{insertRule, subtractRanges(next.Denied, previous.Denied), returnTarget},
		{appendRule, subtractRanges(next.Allowed, previous.Allowed), acceptTarget},
		{deleteRule, subtractRanges(previous.Allowed, next.Allowed), acceptTarget},
		{deleteRule, subtractRanges(previous.Denied, next.Denied), returnTarget},
	}
	editCount := 0
	for _, step := range steps {
		editCount += len(step.ranges)
	}
	if editCount == 0 {
		return nil
	}
	if editCount > maxRuleEdits {
		return errTooManyEdits
	}
	if err := f.openClient(next); err != nil {
		return err
	}
	for _, step := range steps {
		for _, datagramRange := range step.ranges {
			if err := step.editRule(datagramRange.formatRuleSpec(step.target)); err != nil {
				return err
			}
		}
	}
	return nil
}

// subtractRanges returns the multiset difference of ranges and excluded: iptables -D deletes only one copy of a rule.
func subtractRanges(ranges, excluded []DatagramRange) []DatagramRange {
	excludedCounts := make(map[DatagramRange]int, len(excluded))
	for _, datagramRange := range excluded {
		excludedCounts[datagramRange]++
	}
	var difference []DatagramRange
	for _, datagramRange := range ranges {
		excludedCounts[datagramRange]--
		if excludedCounts[datagramRange] < 0 {
			difference = append(difference, datagramRange)
		}
	}
	return difference
}

// openClient sets f.client, unless it is set.
func (f *firewall) openClient(family Family) error {
	if f.client != nil {
		return nil
	}
	// go-iptables passes this process's environment to iptables. Commands do not inherit it.
	err := os.Setenv(lockFileVariable, lockFilePath)
	if err == nil {
		f.client, err = newClient(family.RestorePath, family.Addr.Is6())
	}
	return err
}

func newClient(restorePath string, isIPv6 bool) (*iptables.IPTables, error) {
	name := "iptables"
	protocol := iptables.ProtocolIPv4
	if isIPv6 {
		name = "ip6tables"
		protocol = iptables.ProtocolIPv6
	}
	path, err := findCommand(restorePath, name)
	if err != nil {
		return nil, err
	}
	return iptables.New(iptables.Path(path), iptables.IPFamily(protocol))
}

// findCommand returns the path of the command name, iptables or ip6tables, that belongs to restorePath.
//
// All of the commands are symlinks to one multi-call executable for each backend. A direct symlink in that
// executable's directory is as trusted as restorePath and has the same backend. PATH guarantees neither.
func findCommand(restorePath, name string) (string, error) {
	executable, err := filepath.EvalSymlinks(restorePath)
	if err != nil {
		return "", err
	}
	for _, suffix := range []string{"-nft", "-legacy", ""} {
		path := filepath.Join(filepath.Dir(executable), name+suffix)
		target, err := os.Readlink(path)
		if err == nil && (target == executable || target == filepath.Base(executable)) {
			return path, nil
		}
	}
	return "", errNoIPTables
}

// ProbeIPTables returns the version and the backend of the iptables-restore at restorePath, without counters.
// It needs no privileges, and works in any namespace.
func ProbeIPTables(restorePath string) (FirewallStatus, error) {
	client, err := newClient(restorePath, false)
	if err != nil {
		return FirewallStatus{}, err
	}
	return FirewallStatus{Version: formatVersion(client), Backend: detectBackend(restorePath)}, nil
}

func formatVersion(client *iptables.IPTables) string {
	major, minor, patch := client.GetIptablesVersion()
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

// detectBackend goes by the executable's name, because go-iptables does not export the backend that it parses.
func detectBackend(restorePath string) Backend {
	executable, _ := filepath.EvalSymlinks(restorePath) // findCommand has resolved it
	if filepath.Base(executable) == "xtables-nft-multi" {
		return BackendNFTables
	}
	return BackendLegacy
}

// describeMissingTable returns a suffix for an error message if the backend cannot list a table, and otherwise "".
func (f *firewall) describeMissingTable(family Family) string {
	if f.openClient(family) != nil {
		return ""
	}
	for _, table := range []string{filterTable, natTable} {
		if exists, _ := f.client.ChainExists(table, outputChain); !exists {
			return fmt.Sprintf("; the %s backend cannot use the %s table", detectBackend(family.RestorePath), table)
		}
	}
	return ""
}

// addStatus sets the version and the backend in status, and adds this family's counters to it.
func (f *firewall) addStatus(status *FirewallStatus) error {
	if f.loaded == nil {
		return nil
	}
	if err := f.openClient(*f.loaded); err != nil {
		return err
	}
	filterRules, err := f.client.StructuredStats(filterTable, outputChain)
	if err != nil {
		return err
	}
	natRules, err := f.client.StructuredStats(natTable, outputChain)
	if err != nil {
		return err
	}
	status.Version = formatVersion(f.client)
	status.Backend = detectBackend(f.loaded.RestorePath)
	for _, rule := range filterRules {
		// With -n, some versions of iptables print the protocol's number.
		isUDP := rule.Protocol == "udp" || rule.Protocol == strconv.Itoa(syscall.IPPROTO_UDP)
		if rule.Target == "REJECT" && isUDP {
			status.RejectedDatagrams += rule.Packets
		}
	}
	// Only the first packet of a connection traverses the nat table.
	for _, rule := range natRules {
		if rule.Target == "REDIRECT" && strings.HasSuffix(rule.Options, " "+strconv.Itoa(CapturePort)) {
			status.CapturedConnections += rule.Packets
		}
	}
	return nil
}
