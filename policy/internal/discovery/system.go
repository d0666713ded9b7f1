package discovery

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/policy/hostenv"
	"github.com/sluice/sluice/policy/internal/resolution"
	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
)

// maxConfigBytes bounds the configuration files that this package reads.
const maxConfigBytes = 1 << 20

// wslInteropDir holds the sockets through which WSL starts Windows programs.
const wslInteropDir = "/run/WSL"

var linuxSystemDirs = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/nix/store",
}

// systemSecrets are relative to /etc. They are denied even to root, who owns them and so needs no capability.
var systemSecrets = []string{
	"master.passwd", "shadow", "shadow-", "gshadow", "gshadow-", "security/opasswd", "sudoers", "sudoers.d",
	"krb5.keytab", "ssh/ssh_host_rsa_key", "ssh/ssh_host_dsa_key", "ssh/ssh_host_ecdsa_key", "ssh/ssh_host_ed25519_key",
	"ssl/private", "pki/tls/private", "letsencrypt", "wireguard", "openvpn", "ipsec.secrets", "ipsec.d/private",
	"NetworkManager/system-connections", "wpa_supplicant", "kubernetes", "rancher", "docker/key.json",
	"apt/auth.conf", "apt/auth.conf.d", "mysql/debian.cnf", "sssd", "credstore", "credstore.encrypted",
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}

var deviceSymlinks = []pathutil.Link{
	{Path: "/dev/ptmx", Target: "pts/ptmx"},
	{Path: "/dev/fd", Target: "/proc/self/fd"},
	{Path: "/dev/stdin", Target: "/proc/self/fd/0"},
	{Path: "/dev/stdout", Target: "/proc/self/fd/1"},
	{Path: "/dev/stderr", Target: "/proc/self/fd/2"},
}

var systemSource = settings.Source{Origin: settings.FromSystem}

// AddSystem adds the rules that every command gets.
func AddSystem(ctx *resolution.Context, values *settings.Settings) {
	if ctx.Host.HasMounts() {
		addCommonSystemRules(ctx, linuxSystemDirs)
		addLinuxMounts(ctx)
		generateResolverConfig(ctx)
		return
	}
	addCommonSystemRules(ctx, macOSSystemDirs)
	addMacOSStateDirs(ctx)
	configureMacOSTools(ctx, values.IsEnabled(settings.SystemTrustAccess))
	if values.IsEnabled(settings.KeychainAccess) {
		grantKeychains(ctx)
	}
}

func addCommonSystemRules(ctx *resolution.Context, systemDirs []string) {
	for _, directory := range systemDirs {
		resolved := ctx.Resolve(directory)
		if !resolved.Exists {
			continue
		}
		ctx.Paths.AddLinks(resolved.Links)
		if ctx.Paths.Level(resolved.Path) == pathrule.Denied {
			ctx.Paths.AddGrant(&pathrule.Rule{
				Path:   resolved.Path,
				Level:  pathrule.ReadOnly,
				Source: systemSource,
				Mode:   resolved.Mode,
			})
		}
	}
	for _, name := range systemSecrets {
		if path := "/etc/" + name; ctx.Exists(path) {
			denySystemPath(ctx, ctx.Resolve(path).Path)
		}
	}
	for _, device := range devices {
		ctx.Paths.AddGrant(&pathrule.Rule{
			Path:   device,
			Level:  pathrule.ReadWrite,
			Source: systemSource,
			Mode:   fs.ModeDevice,
		})
	}
}

func denySystemPath(ctx *resolution.Context, path string) {
	ctx.Paths.AddRestriction(&pathrule.Rule{
		Path:    path,
		Level:   pathrule.Denied,
		Source:  systemSource,
		Missing: pathrule.NoPlaceholder,
	}, nil)
}

// addLinuxMounts adds the file systems of which the sandbox has its own instance.
func addLinuxMounts(ctx *resolution.Context) {
	if ctx.Exists(wslInteropDir) {
		denySystemPath(ctx, wslInteropDir)
	}
	procLevel := pathrule.ReadWrite
	if os.Geteuid() == 0 {
		procLevel = pathrule.ReadOnly // root owns /proc/sys and /proc/sysrq-trigger
	}
	for _, rule := range []pathrule.Rule{
		{Path: "/dev", Level: pathrule.ReadOnly, Backing: pathrule.BackingEmpty},
		{Path: "/dev/pts", Level: pathrule.ReadWrite, Backing: pathrule.BackingTerminals},
		{Path: "/dev/shm", Level: pathrule.ReadWrite, Backing: pathrule.BackingMemory},
		{Path: "/proc", Level: procLevel, Backing: pathrule.BackingProcesses},
	} {
		rule.Source = systemSource
		rule.Mode = fs.ModeDir
		ctx.Paths.AddGrant(&rule)
	}
	ctx.Paths.AddLinks(deviceSymlinks)
	grantPrivateTmpDir(ctx, ctx.Resolve(ctx.Host.TmpDir), "tmp")
	// Around the home directory, a private directory would accept writes to ~ that never reach the host.
	if varTmpDir := ctx.Resolve(ctx.Host.VarTmpDir); !ctx.Host.ContainsHome(varTmpDir.Path) {
		grantPrivateTmpDir(ctx, varTmpDir, hostenv.VarTmpStore)
	}
}

// grantPrivateTmpDir backs tmpDir with the subdirectory storeName of the project's state directory.
// If one temporary directory is a symlink to the other, the first grant applies to both.
func grantPrivateTmpDir(ctx *resolution.Context, tmpDir pathutil.ResolvedPath, storeName string) {
	ctx.Paths.AddLinks(tmpDir.Links)
	ctx.Paths.AddGrant(&pathrule.Rule{
		Path:    tmpDir.Path,
		Level:   pathrule.ReadWrite,
		Source:  systemSource,
		Backing: pathrule.BackingPrivate,
		Store:   filepath.Join(ctx.StateDir, storeName),
		Mode:    fs.ModeDir,
	})
}

// generateResolverConfig sends every name except the host's own to the sandbox's DNS server, which consults the host's
// files. With an address from the host's /etc/hosts, a connection would reach the proxy without its name.
func generateResolverConfig(ctx *resolution.Context) {
	hostname, _ := os.Hostname() // the resolver ignores a line without a name
	hosts := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n127.0.0.1 " + hostname + "\n"
	ctx.ReplaceFile("/etc/resolv.conf", "nameserver 127.0.0.1\noptions edns0\n", systemSource)
	ctx.ReplaceFile("/etc/hosts", hosts, systemSource)
}
