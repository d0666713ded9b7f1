package cluster

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	controlPlaneIP = "10.99.0.1"
	apiServerURL   = "https://" + controlPlaneIP + ":6443"
)

func (c *Cluster) startControlPlane() error {
	etcd := newCommand("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn")
	if _, err := c.startDaemon("etcd", c.lab.Router, etcd); err != nil {
		return err
	}
	if err := c.startAPIServer(); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + AdminKubeconfig, "--leader-elect=false", "--secure-port=0"}
	if _, err := c.startDaemon("scheduler", c.lab.Router, newCommand("kube-scheduler", common...)); err != nil {
		return err
	}
	// The mount namespace is private, so that the provisioner can delete a volume on which LimitVolume has mounted.
	controllers := newCommand("sh", append([]string{
		"-ec", `mount --bind volumes ` + provisionerDir + `; exec kube-controller-manager "$@"`, "sh",
		"--enable-hostpath-provisioner",
		"--flex-volume-plugin-dir=volume-plugins", // it creates the default directory on the host
		"--root-ca-file=pki/ca.pem",
		"--service-account-private-key-file=pki/api-server.key",
	}, common...)...)
	controllers.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	_, err := c.startDaemon("controller-manager", c.lab.Router, controllers)
	return err
}

func (c *Cluster) startAPIServer() (err error) {
	c.apiServer, err = c.startDaemon("api-server", c.lab.Router, newCommand("kube-apiserver",
		"--advertise-address="+controlPlaneIP,
		"--allow-privileged", // only sluice's admission policy may reject a privileged pod
		"--authorization-mode=Node,RBAC",
		"--client-ca-file=pki/ca.pem",
		"--enable-admission-plugins=NodeRestriction",
		"--etcd-servers=http://127.0.0.1:2379",
		"--kubelet-client-certificate=pki/api-server.pem",
		"--kubelet-client-key=pki/api-server.key",
		"--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer="+apiServerURL,
		"--service-account-key-file=pki/api-server.pem",
		"--service-account-signing-key-file=pki/api-server.key",
		"--service-cluster-ip-range=10.96.0.0/24",
		"--tls-cert-file=pki/api-server.pem",
		"--tls-private-key-file=pki/api-server.key",
	))
	if err != nil {
		return err
	}
	return waitUntil(func() error {
		_, err := c.RunKubectl("", "get", "--raw=/readyz")
		return err
	}, c.daemons)
}

// RestartAPIServer kills the API server, which drops every connection, and returns when a new one is ready.
// It must not be called concurrently with another method.
func (c *Cluster) RestartAPIServer() error {
	c.apiServer.kill()
	return c.startAPIServer()
}
