package cluster

import (
	"os/exec"
	"path/filepath"

	"github.com/sluice/sluice/e2e/lab"
)

const (
	// Image is on every node. It is the default image, with the programs under test, and trusts the lab's CA.
	Image = "localhost/sluice:dev"

	pauseImage = "localhost/pause:dev"
)

// buildImages writes the archives that each node imports. The lab has no route to a Debian mirror, so `make image`
// must have cached the base layer.
func (c *Cluster) buildImages(sourceDir string) error {
	trustLayer := filepath.Join(c.Dir, "trust-layer.tar")
	pauseLayer := filepath.Join(c.Dir, "pause-layer.tar")
	for _, args := range [][]string{
		{"tar", "-cf", trustLayer, "-C", "/", "etc/ssl/certs/ca-certificates.crt"},
		{"tar", "-chf", pauseLayer, "-C", BinDir, "catatonit"},
		{"sh", "packaging/image.sh", filepath.Join(c.Dir, "images", "sluice.tar"), Image, lab.Bin, trustLayer},
		{
			"sh", "packaging/oci-archive.sh", filepath.Join(c.Dir, "images", "pause.tar"), pauseImage,
			`{"Entrypoint": ["/catatonit", "-P"]}`, pauseLayer,
		},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = sourceDir
		if err := runCommand(cmd); err != nil {
			return err
		}
	}
	return nil
}
