package cluster

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ContextName is the only context of each kubeconfig.
const ContextName = "lab"

const kubeconfigFormat = `{
  "apiVersion": "v1",
  "kind": "Config",
  "current-context": %[1]q,
  "contexts": [{"name": %[1]q, "context": {"cluster": %[1]q, "user": %[1]q}}],
  "clusters": [{"name": %[1]q, "cluster": {"server": %[2]q, "certificate-authority-data": %[3]q}}],
  "users": [{"name": %[1]q, "user": {"client-certificate-data": %[4]q, "client-key-data": %[5]q}}]
}
`

// createAuthority creates the cluster's CA, and the identities of the API server and the administrator.
func (c *Cluster) createAuthority() error {
	if err := c.createCertificate("ca", "/CN=cluster-ca"); err != nil {
		return err
	}
	err := c.issueCertificate("api-server", "system:masters", "-addext", "subjectAltName=IP:"+controlPlaneIP)
	if err != nil {
		return err
	}
	return c.WriteKubeconfig(AdminKubeconfig, "admin", "system:masters")
}

// createCertificate writes pki/NAME.key and pki/NAME.pem.
func (c *Cluster) createCertificate(name, subject string, options ...string) error {
	cmd := newCommand("openssl", append([]string{
		"req", "-x509", "-noenc", "-days", "2", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
		"-subj", subject, "-keyout", name + ".key", "-out", name + ".pem",
	}, options...)...)
	cmd.Dir = filepath.Join(c.Dir, "pki")
	return runCommand(cmd)
}

func (c *Cluster) issueCertificate(user, group string, options ...string) error {
	options = append(options, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
	return c.createCertificate(user, "/O="+group+"/CN="+user, options...)
}

// WriteKubeconfig writes a self-contained kubeconfig that authenticates as user, a member of group.
func (c *Cluster) WriteKubeconfig(path, user, group string) error {
	err := c.issueCertificate(user, group)
	encodeFile := func(name string) string {
		content, readErr := os.ReadFile(filepath.Join(c.Dir, "pki", name))
		err = errors.Join(err, readErr)
		return base64.StdEncoding.EncodeToString(content)
	}
	kubeconfig := fmt.Appendf(nil, kubeconfigFormat,
		ContextName, apiServerURL, encodeFile("ca.pem"), encodeFile(user+".pem"), encodeFile(user+".key"))
	if err != nil {
		return err
	}
	return os.WriteFile(path, kubeconfig, 0o644)
}
