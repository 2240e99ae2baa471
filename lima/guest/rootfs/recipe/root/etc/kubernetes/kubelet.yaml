apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/rd/kubernetes/containerd.sock
# The host answers here, and brings in the engine's images as they are asked for.
imageServiceEndpoint: unix:///run/rd/host/images.sock
# A large image is copied within one request.
runtimeRequestTimeout: 15m
serializeImagePulls: false
cgroupDriver: systemd
failSwapOn: false
healthzPort: 0
makeIPTablesUtilChains: false
clusterDNS: [10.43.0.10]
clusterDomain: cluster.local
tlsCertFile: /run/rd/kubernetes/server.crt
tlsPrivateKeyFile: /run/rd/kubernetes/server.key
authentication:
  x509: {clientCAFile: /run/rd/kubernetes/ca.crt}
# The pods together cannot take the process ids that the engine and SSH need.
systemReserved: {pid: "2000"}
# The usual share of a large disk would evict pods with gigabytes to spare.
evictionHard: {memory.available: 100Mi, nodefs.available: 100Mi, imagefs.available: 100Mi}
evictionPressureTransitionPeriod: 30s
