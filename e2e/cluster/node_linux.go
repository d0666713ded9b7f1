package cluster

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"text/template"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/e2e/lab"
)

//go:embed config
var configTemplates embed.FS

// node is a machine of the cluster. Numbers start at 1.
type node struct {
	number     int
	clusterDir string
}

func (n node) getName() string      { return fmt.Sprint("node", n.number) }
func (n node) getIP() string        { return fmt.Sprint("10.99.0.", 10+n.number) }
func (n node) getPodSubnet() string { return fmt.Sprintf("10.244.%d.0/24", n.number) }

func (n node) getPath(name string) string { return filepath.Join(n.clusterDir, n.getName(), name) }

// startNode starts the calling program again, as the node's init process.
func (c *Cluster) startNode(n node) error {
	if err := n.writeConfig(); err != nil {
		return err
	}
	if err := c.WriteKubeconfig(n.getPath("kubeconfig"), "system:node:"+n.getName(), "system:nodes"); err != nil {
		return err
	}
	network, err := c.createNodeNetwork(n)
	if err != nil {
		return err
	}
	defer network.Close()
	cmd := newCommand("/proc/self/exe", strconv.Itoa(n.number), c.Dir, c.cgroup.name)
	cmd.Args[0] = nodeInitName
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
	}
	_, err = c.startDaemon(n.getName(), network, cmd)
	return err
}

// writeConfig renders each file of the config directory into the node's directory.
func (n node) writeConfig() error {
	templates, err := template.ParseFS(configTemplates, "config/*")
	if err != nil {
		return err
	}
	if err := os.Mkdir(n.getPath(""), 0o755); err != nil {
		return err
	}
	values := map[string]string{
		"ClusterDir": n.clusterDir,
		"NodeDir":    n.getPath(""),
		"PauseImage": pauseImage,
		"PodSubnet":  n.getPodSubnet(),
		"Resolver":   lab.DNS.String(),
		"ToolsDir":   toolsDir,
	}
	for _, config := range templates.Templates() {
		file, err := os.Create(n.getPath(config.Name()))
		if err != nil {
			return err
		}
		err = config.Execute(file, values)
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
