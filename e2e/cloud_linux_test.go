package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice/sluice/e2e/cluster"
	"github.com/sluice/sluice/e2e/lab"
)

var holdDuration = flag.Duration("hold", 0, "TestCloud runs no test, and keeps its cluster up for this long")

// TestCloud runs scripts against a real cluster: first the conformance suite in testdata/cloud, then the scripts in
// testdata/cloud-cluster. Those run one at a time, so they may disturb the whole cluster.
//
// A script's user is the Kubernetes user $USER. They have ~/.kube/config, kubectl, cloud.context in their settings,
// and a namespace from `sluice cloud setup` in which sessions are enabled. The nodes are node1 and node2.
//
//	$BACKEND            kubernetes
//	$NAMESPACE          the user's namespace
//	$IMAGE              the image on the nodes
//	$ADMIN_KUBECONFIG   the administrator's kubeconfig
//	$CLUSTER_DIR        has etcd, volumes and logs, for root
//
// These commands are added to those of runScripts:
//
//	admin-kubectl ARG...            run kubectl as the administrator
//	restart-api-server              kill the API server, and wait until a new one is ready
//	limit-volume SESSION FREE_KIB   set a volume's free space; the first call needs a stopped session
func TestCloud(t *testing.T) {
	testCluster, err := cluster.Start(testLab, "..")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := testCluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	suite := &cloudSuite{cluster: testCluster}
	env := []string{
		"BACKEND=kubernetes",
		"IMAGE=" + cluster.Image,
		"ADMIN_KUBECONFIG=" + cluster.AdminKubeconfig,
		"CLUSTER_DIR=" + testCluster.Dir,
		"PATH=$PATH:" + cluster.BinDir,
		"LIMIT=120",
	}
	if *holdDuration > 0 {
		setUp := func(env *testscript.Env, user lab.User) error {
			env.Setenv("HOLD_SECONDS", fmt.Sprint(holdDuration.Seconds()))
			if err := suite.setUpUser(env, user); err != nil {
				return err
			}
			fmt.Printf("The cluster is up for %s. Join it as root with e2e/cluster/join.sh.\n", holdDuration)
			return nil
		}
		runExtendedScripts(t, "cluster/hold", scriptExtension{setUp: setUp}, env...)
		return
	}
	t.Run("conformance", func(t *testing.T) {
		runExtendedScripts(t, "testdata/cloud", scriptExtension{setUp: suite.setUpUser}, env...)
	})
	t.Run("cluster", func(t *testing.T) {
		extension := scriptExtension{setUp: suite.setUpExclusiveUser, commands: map[string]scriptCommand{
			"admin-kubectl":      newProgramCommand(true, "kubectl", "--kubeconfig", cluster.AdminKubeconfig),
			"restart-api-server": suite.restartAPIServer,
			"limit-volume":       suite.limitVolume,
		}}
		runExtendedScripts(t, "testdata/cloud-cluster", extension, env...)
	})
}

type cloudSuite struct {
	cluster *cluster.Cluster
	// exclusiveLock is held while a script of testdata/cloud-cluster runs.
	exclusiveLock sync.Mutex
	// applyLock serializes kubectl apply, since each user's manifests include the same cluster-scoped objects.
	applyLock sync.Mutex
}

func (s *cloudSuite) setUpExclusiveUser(env *testscript.Env, user lab.User) error {
	s.exclusiveLock.Lock()
	env.Defer(s.exclusiveLock.Unlock)
	return s.setUpUser(env, user)
}

func (s *cloudSuite) setUpUser(env *testscript.Env, user lab.User) error {
	namespace := "sluice-" + user.Name
	env.Setenv("NAMESPACE", namespace)
	if err := s.createNamespace(user, namespace); err != nil {
		return err
	}
	// The pods of a failed script would otherwise keep their share of the nodes.
	env.Defer(func() {
		_, err := s.cluster.RunKubectl("", "delete", "pods", "--all", "--namespace", namespace, "--now", "--wait=false")
		if err != nil {
			env.T().Log(err)
		}
	})
	kubeconfig := filepath.Join(user.Home, ".kube", "config")
	if err := user.Command("mkdir", "-p", filepath.Dir(kubeconfig)).Run(); err != nil {
		return err
	}
	if err := s.cluster.WriteKubeconfig(kubeconfig, user.Name, "developers"); err != nil {
		return err
	}
	if err := os.Chown(kubeconfig, user.ID, user.ID); err != nil {
		return err
	}
	output, err := user.Command("sh", "-ec", `
		"$0"/kubectl config set-context "$1" --namespace "$2"
		sluice config set cloud.context "$1"`, cluster.BinDir, cluster.ContextName, namespace).CombinedOutput()
	if err != nil {
		return fmt.Errorf("configure %s: %w: %s", user.Name, err, output)
	}
	return nil
}

// createNamespace does what an administrator does for a new user. It returns when the cluster has computed the quota's
// usage, since it admits no pod until then.
func (s *cloudSuite) createNamespace(user lab.User, namespace string) error {
	s.applyLock.Lock()
	defer s.applyLock.Unlock()
	output, err := user.Command("bash", "-euo", "pipefail", "-c", `
		export PATH=$PATH:$1 KUBECONFIG=$2
		sluice cloud setup --user "$USER" --namespace "$3" --image "$4" \
			--max-active 25 --max-sessions 50 --max-memory 64G --max-storage 500G | kubectl apply --filename -
		kubectl patch configmap sluice-switch --namespace sluice --patch '{"data": {"enabled": "true"}}'
		kubectl wait resourcequota --all --namespace "$3" --for 'jsonpath={.status.used.pods}=0'
		kubectl wait serviceaccount default --namespace "$3" --for create`,
		"bash", cluster.BinDir, cluster.AdminKubeconfig, namespace, cluster.Image).CombinedOutput()
	if err != nil {
		return fmt.Errorf("set up namespace %s: %w: %s", namespace, err, output)
	}
	return nil
}

func (s *cloudSuite) restartAPIServer(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 0 {
		ts.Fatalf("usage: restart-api-server")
	}
	ts.Check(s.cluster.RestartAPIServer())
}

func (s *cloudSuite) limitVolume(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 2 {
		ts.Fatalf("usage: limit-volume SESSION FREE_KIB")
	}
	freeKiB, err := strconv.ParseUint(args[1], 10, 64)
	ts.Check(err)
	ts.Check(s.cluster.LimitVolume(ts.Getenv("NAMESPACE"), "sluice.dev/session="+args[0], freeKiB<<10))
}
