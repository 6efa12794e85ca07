apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: ../keys/authority.crt
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /run/volume-plugins
resolvConf: ""

# Take the machine as it is, and stop rather than change one of its settings.
protectKernelDefaults: true
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0

# The disk is shared with other work, and an image that is thrown out cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard:
  imagefs.available: 0%
  memory.available: 0%
  nodefs.available: 0%
