# A user's own Ingress controller and metrics server, and a policy that the release ignores.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: mine}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: mine, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: v1
kind: Pod
metadata: {name: traefik, labels: {app: traefik}}
spec:
  enableServiceLinks: false
  # The bundle's Traefik needs a dynamic loader, which the image lacks.
  volumes: [{name: lib, hostPath: {path: /usr/lib}}, {name: lib64, hostPath: {path: /usr/lib64}}]
  containers:
  - name: traefik
    image: busybox:local
    command:
    - traefik
    - --entrypoints.web.address=:80
    - --providers.kubernetesingress.ingressclass=mine
    - --providers.kubernetesingress.ingressendpoint.hostname=mine.example.test
    - --global.checknewversion=false
    volumeMounts: [{name: lib, mountPath: /lib, readOnly: true}, {name: lib64, mountPath: /lib64, readOnly: true}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: mine}
spec:
  ingressClassName: mine
  rules: [{host: mine.localhost, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: open, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Pod
metadata: {name: metrics, labels: {app: metrics}}
spec:
  containers:
  - name: metrics
    image: busybox:local
    command: [metrics-server, --cert-dir=/certificates, --secure-port=443, --kubelet-preferred-address-types=InternalIP, --metric-resolution=15s]
---
apiVersion: v1
kind: Service
metadata: {name: metrics}
spec: {selector: {app: metrics}, ports: [{port: 443}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec: {group: metrics.k8s.io, version: v1beta1, service: {namespace: default, name: metrics}, insecureSkipTLSVerify: true, groupPriorityMinimum: 100, versionPriority: 100}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec: {podSelector: {matchLabels: {app: web}}, policyTypes: [Ingress]}
---
# It asks the app that the policy covers, and serves the Ingresses, which the policy would block.
apiVersion: v1
kind: Pod
metadata: {name: client, labels: {app: client}}
spec: {containers: [{name: client, image: "busybox:local", command: [sh, -c, "trap exit TERM; echo open >index.html; httpd; sleep 100000 & wait"]}]}
---
apiVersion: v1
kind: Service
metadata: {name: open}
spec: {selector: {app: client}, ports: [{port: 80}]}
