package netns

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// versionTimeout bounds `slirp4netns --version`.
const versionTimeout = 10 * time.Second

// slirpVersion is a major and a minor version number. It is nil if the version is unknown.
type slirpVersion []int

// The versions are from slirp4netns(1).
var (
	// minSlirpVersion added --enable-sandbox and --enable-seccomp. An older slirp4netns is never started.
	minSlirpVersion = slirpVersion{0, 4}
	// disableDNSVersion added --disable-dns.
	disableDNSVersion = slirpVersion{1, 1}
)

// readSlirpVersion runs the slirp4netns at path.
func readSlirpVersion(path string) slirpVersion {
	ctx, cancel := context.WithTimeout(context.Background(), versionTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env = []string{}
	cmd.Dir = "/"
	cmd.WaitDelay = time.Second
	output, _ := cmd.Output() // startSlirp reports a program that does not run
	return parseSlirpVersion(string(output))
}

func parseSlirpVersion(output string) slirpVersion {
	var major, minor int
	if _, err := fmt.Sscanf(output, "slirp4netns version %d.%d", &major, &minor); err != nil {
		return nil
	}
	return slirpVersion{major, minor}
}

// isBefore is false for an unknown version, so that such a slirp4netns receives every restricting option.
func (v slirpVersion) isBefore(other slirpVersion) bool {
	return v != nil && slices.Compare(v, other) < 0
}

// ProbeLimitations returns [Helpers.Limitations] and those that only running a helper reveals.
func (h Helpers) ProbeLimitations() []Limitation {
	limitations := h.Limitations()
	if h.SlirpPath != "" && readSlirpVersion(h.SlirpPath).isBefore(minSlirpVersion) {
		message := "slirp4netns is older than version 0.4, so UDP and ping do not leave the sandbox"
		limitations = append(limitations, Limitation{NoSlirp, message, "upgrade the slirp4netns package"})
	}
	return limitations
}
