apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: {{.ClusterDir}}/pki/ca.pem
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
resolvConf: {{.NodeDir}}/pod-resolver
volumePluginDir: {{.NodeDir}}/volume-plugins

# The kubelet then tolerates read-only sysctls.
featureGates:
  KubeletInUserNamespace: true
oomScoreAdj: 0
makeIPTablesUtilChains: false

# The host's swap and disk usage must not affect the tests.
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 50Mi
