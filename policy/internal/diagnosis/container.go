package diagnosis

import (
	"strings"

	"github.com/sluice/sluice/policy/pathrule"
	"github.com/sluice/sluice/policy/pathutil"
	"github.com/sluice/sluice/policy/settings"
	"github.com/sluice/sluice/policy/textutil"
)

const defaultDockerSocket = "/var/run/docker.sock"

// checkContainerSocket finds a Docker client whose daemon listens on a socket outside the grants.
// The finding has no Fix, so that the retry prompt never offers the grant.
func checkContainerSocket(e *Evidence) []Finding {
	isReported := strings.Contains(e.Output, "docker.sock") || strings.Contains(e.Output, "Docker daemon")
	if !isReported && (e.Output != "" || e.listCalls("docker", "docker-compose") == nil) {
		return nil
	}
	socket, isSelected := strings.CutPrefix(e.Context.Host.Getenv("DOCKER_HOST"), "unix://")
	if !isSelected {
		socket = defaultDockerSocket
	}
	// A grant of any level allows connect.
	if _, isDenied := e.FindDenial(socket, pathrule.AccessRead); !isDenied || !pathutil.IsWritable(socket) {
		return nil
	}
	flags := []string{"--ro", settings.EscapePath(socket)}
	if isSelected {
		flags = append(flags, "--env", "DOCKER_HOST")
	}
	return newFinding("the Docker socket "+socket+" is not granted",
		"run Docker outside the sandbox; "+textutil.QuoteWords(flags...)+
			" would let the command start a container with your files and network, past every rule", nil)
}
