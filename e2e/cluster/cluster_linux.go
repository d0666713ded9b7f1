// Package cluster runs a Kubernetes cluster of two nodes inside the lab, from the programs that install.sh provides.
//
//	lab router, with the control plane 10.99.0.1 ─┬─ node1 10.99.0.11, pods in 10.244.1.0/24
//	                                              └─ node2 10.99.0.12, pods in 10.244.2.0/24
//
// Pods use the lab's resolver and reach its hosts. Every process is in the lab's PID namespace, and ends with it.
// The host needs cgroup v1 and Linux 6.3 or later.
//
// The cluster does not enforce NetworkPolicy or a volume's size, and has no Services, cluster DNS or VM runtime.
package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/e2e/lab"
)

const (
	// BinDir has kubectl and the cluster's other programs.
	BinDir = toolsDir + "/bin"
	// AdminKubeconfig is the administrator's kubeconfig. Every user of the lab can read it.
	AdminKubeconfig = "/run/cluster-admin.json"

	toolsDir     = lab.CondaPrefix + "-cluster"
	nodeCount    = 2
	waitTimeout  = 3 * time.Minute
	pollInterval = 200 * time.Millisecond
)

// Cluster is a running cluster.
type Cluster struct {
	// Dir has the cluster's state, including the directories etcd, volumes and logs.
	Dir string

	lab       *lab.Lab
	cgroup    *cgroup
	apiServer *daemon
	daemons   []*daemon
}

// Start returns when a pod can be scheduled on each node. sourceDir is the root of sluice's repository.
func Start(testLab *lab.Lab, sourceDir string) (*Cluster, error) {
	if _, err := os.Stat(filepath.Join(BinDir, "containerd")); err != nil {
		return nil, fmt.Errorf("the cluster's programs are not installed; use make test-cloud: %w", err)
	}
	group, err := createCgroup()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: filepath.Join(testLab.GetScratchDir(), "cluster"), lab: testLab, cgroup: group}
	if err := c.startComponents(sourceDir); err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.readLogTails()), c.Stop())
	}
	return c, nil
}

func (c *Cluster) startComponents(sourceDir string) error {
	for _, name := range []string{"logs", "images", "volumes", "pki"} {
		if err := os.MkdirAll(filepath.Join(c.Dir, name), 0o755); err != nil {
			return err
		}
	}
	for _, prepare := range []func() error{c.createAuthority, c.createBridge, c.shareVolumeMounts} {
		if err := prepare(); err != nil {
			return err
		}
	}
	var group errgroup.Group
	group.Go(func() error { return c.buildImages(sourceDir) })
	group.Go(c.startControlPlane)
	if err := group.Wait(); err != nil {
		return err
	}
	for number := 1; number <= nodeCount; number++ {
		if err := c.startNode(node{number: number, clusterDir: c.Dir}); err != nil {
			return err
		}
	}
	if _, err := c.RunKubectl(storageClass, "create", "--filename=-"); err != nil {
		return err
	}
	return waitUntil(c.checkNodes, c.daemons)
}

// checkNodes returns an error unless every node is ready and has no taint.
func (c *Cluster) checkNodes() error {
	const columns = `{range .items[*]}{.status.conditions[?(@.type=="Ready")].status}{.spec.taints};{end}`
	states, err := c.RunKubectl("", "get", "nodes", "--output=jsonpath="+columns)
	if err == nil && states != strings.Repeat("True;", nodeCount) {
		return fmt.Errorf("expected %d ready nodes without taints, got %q", nodeCount, states)
	}
	return err
}

// Stop kills the cluster's processes and removes its cgroups. The lab removes its files.
func (c *Cluster) Stop() error {
	for _, process := range c.daemons {
		process.kill()
	}
	return waitUntil(c.cgroup.remove, nil)
}

// RunKubectl runs kubectl as the administrator, with input on its standard input, and returns its standard output.
func (c *Cluster) RunKubectl(input string, args ...string) (string, error) {
	options := []string{"--kubeconfig", AdminKubeconfig, "--cache-dir", filepath.Join(c.Dir, "kubectl-cache")}
	cmd := newCommand("kubectl", append(options, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return getOutput(cmd)
}

// waitUntil polls check until it succeeds. It gives up after waitTimeout, or when one of daemons has crashed.
func waitUntil(check func() error, daemons []*daemon) error {
	deadline := time.Now().Add(waitTimeout)
	for {
		err := check()
		if err == nil {
			return nil
		}
		for _, process := range daemons {
			if process.hasCrashed() {
				return fmt.Errorf("%s has exited: %w", process.name, err)
			}
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("timeout after %s: %w", waitTimeout, err)
		}
		time.Sleep(pollInterval)
	}
}

// newCommand prefers the programs in BinDir. It drops the caller's environment, which may name a proxy.
func newCommand(name string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(BinDir, name)); err == nil {
		name = path
	}
	cmd := exec.Command(name, args...)
	cmd.Env = []string{"PATH=" + BinDir + ":/usr/sbin:/usr/bin:/sbin:/bin"}
	return cmd
}

func getOutput(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(output), nil
}

func runCommand(cmd *exec.Cmd) error {
	_, err := getOutput(cmd)
	return err
}
