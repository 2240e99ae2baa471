//go:build compat

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

// cluster is an instance whose kubectl is the host's.
type cluster struct {
	*usedInstance
	bundle string
}

// withCluster has a running VM, and Kubernetes not yet enabled.
func withCluster(t *testing.T, v version) cluster {
	bundle, options := harness.Bundle(t, true, harness.KubernetesVersion), harness.Options{Binary: v.binary}
	if v != today(t) {
		options.Cache = imageCache(t, v)
	}
	in := &usedInstance{Instance: harness.WithVM(t, options)}
	in.Binary, in.url = filepath.Join(in.Root, "installed-rd"), fmt.Sprint("http://127.0.0.1:", harness.FreePort(t))
	in.install(v)
	in.Configure("network.outbound = false\nvm = {accel = 'software', cpus = 2, memory = '4GiB'}\n")
	in.RD("set", "kubernetes.source="+bundle, "running=true")
	in.ImportBusybox()
	return cluster{in, bundle}
}

func (c cluster) try(input string, args ...string) harness.Result {
	return c.RunWithInput(input, append([]string{harness.Kubectl(c.bundle), "--context", "rd"}, args...)...)
}

func (c cluster) kubectl(line string) string {
	c.T.Helper()
	return c.Must(c.try("", strings.Fields(line)...))
}

const app = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: site}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 0
      volumes: [{name: site, persistentVolumeClaim: {claimName: site}}]
      containers:
      - name: web
        image: web
        command: [sh, -c, "trap exit TERM; httpd -h /site; sleep 100000 & wait"]
        volumeMounts: [{name: site, mountPath: /site/claim}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: %s, targetPort: 80}]}
`

func (c cluster) build(text string) {
	c.T.Helper()
	c.Must(c.RunWithInput("FROM "+harness.Image+"\nRUN mkdir /site; echo -n "+text+" >/site/index.html", c.Binary, "docker", "build", "-t", "web", "-"))
}

func (c cluster) serves(path, text string) {
	c.T.Helper()
	c.AwaitOften("the app says "+text, func() bool { return harness.Fetch(c.url+path) == text })
}

func (c cluster) deploy() {
	c.build("first")
	c.Must(c.try(fmt.Sprintf(app, c.url[strings.LastIndexByte(c.url, ':')+1:]), "apply", "-f", "-"))
	c.serves("/", "first")
}

// installUsersOwn returns a check that the user's Ingress controller and metrics server work.
func (c cluster) installUsersOwn() func() {
	programs, port := filepath.Join(c.bundle, "addons/linux", runtime.GOARCH), harness.FreePort(c.T)
	c.ImportBusybox(programs+"/traefik", programs+"/metrics-server")
	manifest, err := os.ReadFile("testdata/users-own.yaml")
	assert.NilError(c.T, err)
	c.Must(c.try(string(manifest), "apply", "-f", "-"))
	c.kubectl(fmt.Sprint("expose pod traefik --type=LoadBalancer --target-port=80 --port=", port))
	return func() {
		c.Await("the user's Ingress answers", func() bool { return c.askIngress("mine.localhost", port) == "open" })
		c.Await("the user's Ingress has its controller's address", func() bool {
			return c.kubectl("get ingress mine -o jsonpath={.status..hostname}") == "mine.example.test"
		})
		c.Await("there are metrics", func() bool { return c.try("", "top", "nodes").Code == 0 })
	}
}

func (c cluster) askIngress(host string, port int) string {
	return strings.TrimSpace(harness.Run(c.Command("curl", "--silent", "--max-time", "20", fmt.Sprintf("http://%s:%d", host, port))).Stdout)
}

// expectRdServesOnlyItsClass makes an Ingress, whose answer shows that rd's controller has read those before it.
func (c cluster) expectRdServesOnlyItsClass(name string) {
	c.kubectl(fmt.Sprintf("create ingress %[1]s --class=rd --rule=%[1]s.localhost/=open:80", name))
	var port int
	c.Await("rd's Ingress answers", func() bool {
		for _, forward := range c.Status().Forwards {
			if forward.Service == "kube-system/rd-ingress" && forward.TargetPort == 80 {
				port = forward.Port
			}
		}
		return port != 0 && c.askIngress(name+".localhost", port) == "open"
	})
	assert.Equal(c.T, c.askIngress("mine.localhost", port), "404 page not found")
}

func TestAReleasesClusterOpensAndOptsIn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release version) {
		c := withCluster(t, release)
		c.RD("set", "kubernetes.enabled=true")
		c.deploy()
		c.kubectl("exec deployment/web -- busybox cp /site/index.html /site/claim/kept")
		usersOwnWork := c.installUsersOwn()
		usersOwnWork()
		const own = "get ingressclass/mine apiservice/v1beta1.metrics.k8s.io -o jsonpath={..annotations}{..spec}"
		before := c.kubectl(own)
		c.RD("daemon", "stop")

		c.install(today(t))
		c.RD("start")
		c.serves("/claim/kept", "first")
		ask := func() string {
			return c.try("", "exec", "client", "--", "sh", "-c", `timeout 10 wget -qO- "$0" || echo -n blocked`, strings.Replace(c.url, "127.0.0.1", "web", 1)).Stdout
		}
		c.Await("the policy is still ignored", func() bool { return ask() == "first" })
		assert.Assert(t, cmp.Contains(fmt.Sprint(c.Status().Warnings), "rd set kubernetes.addons=on"))
		deployments := func() string {
			return c.kubectl("get deployments -n kube-system -o jsonpath={.items[?(@.status.readyReplicas)].metadata.name}")
		}
		assert.Equal(t, deployments(), "coredns")
		usersOwnWork()
		const containers = "get pods traefik metrics -o jsonpath={..containerID}"
		running := c.kubectl(containers)

		c.RD("set", "kubernetes.addons=on")
		c.Await("the add-ons run", func() bool { return deployments() == "coredns rd-ingress rd-network-policy rd-registry" })
		c.Await("the policy blocks", func() bool { return ask() == "blocked" })
		assert.Equal(t, c.kubectl(own), before)
		assert.Equal(t, c.kubectl("create ingress new --rule=new.localhost/=open:80 -o jsonpath={.spec.ingressClassName}"), "mine")
		c.serves("/claim/kept", "first")
		usersOwnWork()
		c.expectRdServesOnlyItsClass("older")

		// A class that is newer than rd's, and not the default, does not come first.
		c.kubectl("delete ingressclass mine")
		const isDefault = `get ingressclass rd -o jsonpath={.metadata.annotations.ingressclass\.kubernetes\.io/is-default-class}`
		c.Await("rd's class is the default", func() bool { return c.kubectl(isDefault) == "true" })
		c.Must(c.try(`{"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "mine"}, "spec": {"controller": "traefik.io/ingress-controller"}}`, "create", "-f", "-"))
		c.Await("rd's controller is given its class", func() bool {
			return strings.Contains(c.kubectl("get deployment rd-ingress -n kube-system -o jsonpath={..args}"), "ingressclass=rd")
		})
		c.kubectl("rollout status deployment/rd-ingress -n kube-system")
		c.expectRdServesOnlyItsClass("newer")
		assert.Equal(t, c.kubectl(isDefault), "true")
		usersOwnWork()
		assert.Equal(t, c.kubectl(containers), running)
	})
}
