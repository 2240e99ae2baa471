{{/* Each add-on begins with its account and ends with its Deployment. */}}

{{define "account" -}}
# /api/v1/namespaces/kube-system/serviceaccounts/{{.Name}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{.Name}}}
---
{{- end}}

{{define "role" -}}
# /apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{{.Name}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{.Name}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{.Name}}}
subjects: [{kind: ServiceAccount, name: {{.Name}}, namespace: kube-system}]
---
# /apis/rbac.authorization.k8s.io/v1/clusterroles/{{.Name}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{.Name}}}
rules:
{{- end}}

{{/* The program is mounted with the guest's libraries, so it needs no image. The caller goes on with the container's fields. */}}
{{define "deployment" -}}
# /apis/apps/v1/namespaces/kube-system/deployments/{{.Name}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{.Name}}
  annotations: {rd.local/manifest: "{{.Hash}}"}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: {{.Name}}}
  template:
    metadata:
      labels: {app: {{.Name}}}
    spec:
      serviceAccountName: {{.Name}}
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 2
      enableServiceLinks: false
      volumes:
      - {name: program, hostPath: {path: {{.Path}}, type: File}}
      - {name: lib, hostPath: {path: /usr/lib}}
      - {name: lib64, hostPath: {path: /usr/lib64}}
      - {name: scratch, emptyDir: {sizeLimit: 10Gi}}
      containers:
      - name: {{.Program}}
        image: rd.local/pause:1
        command: [/{{.Program}}]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: program, mountPath: /{{.Program}}, readOnly: true}
        - {name: lib, mountPath: /lib, readOnly: true}
        - {name: lib64, mountPath: /lib64, readOnly: true}
        - {name: scratch, mountPath: /tmp}
{{- end}}

{{define "probes" -}}
startupProbe: {httpGet: {{.}}, periodSeconds: 2, timeoutSeconds: 30, failureThreshold: 300}
        livenessProbe: {httpGet: {{.}}, periodSeconds: 60, timeoutSeconds: 30, failureThreshold: 2}
{{- end}}

{{define "network-policy" -}}
{{template "account" .}}
{{template "role" .}}
- {apiGroups: ["", networking.k8s.io], resources: [pods, namespaces, networkpolicies], verbs: [list, watch]}
---
{{template "deployment" .}}
        args: [--hostname-override=rd, --netfilter-bug-1766-fix=false, "--metrics-bind-address=127.0.0.1:{{.PolicyPort}}"]
        securityContext: {runAsUser: 0, capabilities: {add: [NET_ADMIN]}}
        {{template "probes" (printf "{host: 127.0.0.1, port: %d, path: /metrics}" .PolicyPort)}}
      hostNetwork: true
{{end}}

{{define "ingress" -}}
{{template "account" .}}
{{template "role" .}}
- apiGroups: ["", discovery.k8s.io, networking.k8s.io]
  resources: [services, secrets, nodes, endpointslices, ingresses, ingressclasses]
  verbs: [get, list, watch]
- {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
---
# /apis/networking.k8s.io/v1/ingressclasses/rd
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: rd
  annotations: {ingressclass.kubernetes.io/is-default-class: "{{not .Rivals.First}}"}
spec: {controller: traefik.io/ingress-controller}
---
# /api/v1/namespaces/kube-system/services/{{.Name}}
apiVersion: v1
kind: Service
metadata: {name: {{.Name}}}
spec:
  selector: {app: {{.Name}}}
  ports: [{name: http, port: 80}, {name: https, port: 443}]
---
{{template "deployment" .}}
        args:
        - --entrypoints.web.address=:80
        - --entrypoints.websecure.address=:443
        - --entrypoints.websecure.http.tls=true
        - --providers.kubernetesingress.ingressendpoint.hostname=localhost
        - --providers.kubernetesingress.allowexternalnameservices=true
        {{- if or .Rivals.First .Rivals.Traefik}}
        - --providers.kubernetesingress.ingressclass=rd
        {{- end}}
        - --ping=true
        - --global.checknewversion=false
        - --global.sendanonymoususage=false
        {{template "probes" "{port: 8080, path: /ping}"}}
{{end}}

{{define "metrics" -}}
{{template "account" .}}
{{template "role" .}}
- {apiGroups: [""], resources: [pods, nodes, nodes/metrics], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
- {apiGroups: [authentication.k8s.io, authorization.k8s.io], resources: [tokenreviews, subjectaccessreviews], verbs: [create]}
---
# /apis/rbac.authorization.k8s.io/v1/clusterroles/{{.Name}}-reader
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{.Name}}-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules: [{apiGroups: [metrics.k8s.io], resources: [pods, nodes], verbs: [get, list, watch]}]
---
# /api/v1/namespaces/kube-system/services/{{.Name}}
apiVersion: v1
kind: Service
metadata: {name: {{.Name}}}
spec:
  selector: {app: {{.Name}}}
  ports: [{name: https, port: 443}]
---
# /apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  service: {namespace: kube-system, name: {{.Name}}}
  # The server makes its own certificate at each start.
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
---
{{template "deployment" .}}
        args: [--cert-dir=/tmp, --secure-port=443, --kubelet-preferred-address-types=InternalIP, --metric-resolution=30s, --authorization-always-allow-paths=/livez/ping]
        {{template "probes" "{scheme: HTTPS, port: 443, path: /livez/ping}"}}
{{end}}

{{define "registry" -}}
{{template "account" .}}
# /api/v1/namespaces/kube-public/configmaps/local-registry-hosting
apiVersion: v1
kind: ConfigMap
metadata: {name: local-registry-hosting}
data:
  localRegistryHosting.v1: 'host: "localhost:{{.RegistryPort}}"'
---
{{template "deployment" .}}
        # The program insists on a file, and takes the rest from its environment.
        args: [serve, /lib/rd/registry.yaml]
        env: [{name: REGISTRY_HTTP_ADDR, value: "127.0.0.1:{{.RegistryPort}}"}]
        {{template "probes" (printf "{host: 127.0.0.1, port: %d, path: /}" .RegistryPort)}}
      hostNetwork: true
{{end}}
