package cluster

import (
	"fmt"
	"strings"

	"github.com/vishvananda/netns"

	"github.com/sluice/sluice/e2e/lab"
)

func (c *Cluster) createBridge() error {
	return runIPCommands(c.lab.Router,
		"link add cluster up type bridge",
		"address add "+controlPlaneIP+"/24 dev cluster",
	)
}

// createNodeNetwork returns a network namespace on the router's bridge. The router routes the node's pod subnet to it.
func (c *Cluster) createNodeNetwork(n node) (netns.NsHandle, error) {
	err := runIPCommands(c.lab.Router,
		"netns add "+n.getName(),
		fmt.Sprintf("link add %[1]s up master cluster type veth peer name eth0 netns %[1]s", n.getName()),
		fmt.Sprintf("route add %s via %s", n.getPodSubnet(), n.getIP()),
	)
	if err != nil {
		return netns.None(), err
	}
	network, err := netns.GetFromName(n.getName())
	if err != nil {
		return netns.None(), err
	}
	return network, runIPCommands(network,
		"link set lo up",
		"link set eth0 up",
		"address add "+n.getIP()+"/24 dev eth0",
		"route add default via "+controlPlaneIP,
	)
}

func runIPCommands(network netns.NsHandle, lines ...string) error {
	cmd := newCommand("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	return lab.RunInNamespace(network, func() error { return runCommand(cmd) })
}
