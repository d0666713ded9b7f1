package netns

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/netns/nssetup"
)

// Helpers are the trusted paths of the programs that the network uses. The path of a missing one is "".
type Helpers struct {
	// RestorePath4 is iptables-restore, RestorePath6 is ip6tables-restore, and SlirpPath is slirp4netns.
	RestorePath4, RestorePath6, SlirpPath string
	// TunErr is the error from checking access to /dev/net/tun, or nil.
	TunErr error
}

// FindHelpers locates the helpers. For each name, lookPaths returns a path that no sandboxed command
// could have written, or "".
func FindHelpers(lookPaths func(names ...string) []string) Helpers {
	paths := lookPaths("iptables-restore", "ip6tables-restore", "slirp4netns")
	return Helpers{
		RestorePath4: paths[0],
		RestorePath6: paths[1],
		SlirpPath:    paths[2],
		TunErr:       unix.Access("/dev/net/tun", unix.R_OK|unix.W_OK),
	}
}

// Fingerprint returns a text that changes when a helper or the kernel does.
func (h Helpers) Fingerprint() string {
	var system unix.Utsname
	_ = unix.Uname(&system) // fails only for a bad pointer
	text := fmt.Sprintln(unix.ByteSliceToString(system.Release[:]), h.TunErr)
	for _, path := range []string{h.RestorePath4, h.RestorePath6, h.SlirpPath} {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // a missing helper counts as zeros
		text += fmt.Sprintf("%q %d %d\n", path, stat.Ino, stat.Ctim.Nano())
	}
	return text
}

// LimitationCode identifies a missing helper or device.
type LimitationCode string

// The limitation codes.
const (
	NoIPTables  LimitationCode = "no-iptables"
	NoSlirp     LimitationCode = "no-slirp4netns"
	NoTunDevice LimitationCode = "no-tun-device"
	NoIP6Tables LimitationCode = "no-ip6tables"
)

// Limitation is a network feature that is unavailable on this host.
type Limitation struct {
	Code LimitationCode
	// Message names the cause and its effect, and Fix is the remedy.
	Message, Fix string
}

// Limitations returns the unavailable features, the most severe first.
func (h Helpers) Limitations() []Limitation {
	const (
		installFix  = "install the iptables and slirp4netns packages"
		tunFix      = "as root, run: modprobe tun && chmod 666 /dev/net/tun; start a container with --device /dev/net/tun"
		noDatagrams = ", so UDP and ping do not leave the sandbox"
	)
	var limitations []Limitation
	if h.RestorePath4 == "" {
		message := "iptables is not installed, so only programs that use the proxy variables reach the network"
		limitations = append(limitations, Limitation{NoIPTables, message, installFix})
	}
	if h.SlirpPath == "" {
		limitations = append(limitations, Limitation{NoSlirp, "slirp4netns is not installed" + noDatagrams, installFix})
	}
	if h.TunErr != nil {
		message := "/dev/net/tun cannot be opened (" + h.TunErr.Error() + ")" + noDatagrams
		limitations = append(limitations, Limitation{NoTunDevice, message, tunFix})
	}
	if h.RestorePath4 != "" && h.RestorePath6 == "" {
		message := "ip6tables is not installed, so IPv6 works only through the proxy variables"
		limitations = append(limitations, Limitation{NoIP6Tables, message, installFix})
	}
	return limitations
}

// DescribeLimitation returns the message of the most severe limitation, or "" if there is none.
func (h Helpers) DescribeLimitation() string {
	if limitations := h.Limitations(); len(limitations) > 0 {
		return limitations[0].Message
	}
	return ""
}

// SlirpHint is the usual remedy for [nssetup.ErrSlirp].
const SlirpHint = "check that slirp4netns is built with seccomp support and that /dev/net/tun works"

// FirewallHint returns the usual remedy for [nssetup.ErrFirewall]. It runs iptables to find the backend.
func (h Helpers) FirewallHint() string {
	const alternative = "; or use the other back end: sudo update-alternatives --config iptables"
	status, _ := nssetup.ProbeIPTables(h.RestorePath4) // if it fails, assume nf_tables, the usual default
	if status.Backend == nssetup.BackendLegacy {
		return status.String() + " needs the kernel's ip_tables with NAT " +
			"(sudo modprobe -a iptable_filter iptable_nat ip6table_filter ip6table_nat)" + alternative
	}
	return "iptables needs the kernel's nf_tables with NAT (sudo modprobe -a nf_tables nft_compat nft_chain_nat)" +
		alternative
}
