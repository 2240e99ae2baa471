//go:build compat

package compat

import (
	"testing"

	"gotest.tools/v3/assert"
)

// hostPathPod has a volume that 8eba88e puts on the system disk.
const hostPathPod = `
apiVersion: v1
kind: Pod
metadata: {name: store}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: pg, hostPath: {path: /data/pg}}]
  containers: [{name: store, image: web, command: [sleep, "100000"], volumeMounts: [{name: pg, mountPath: /pg}]}]
`

// The steps are those of docs/kubernetes.md.
func TestAReleasesHostPathMovesToTheDataDisk(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release version) {
		c := withCluster(t, release)
		startPod := func() {
			c.Must(c.try(hostPathPod, "apply", "-f", "-"))
			c.kubectl("wait --for=condition=Ready --timeout=10m pod/store")
		}
		c.RD("set", "kubernetes.enabled=true")
		c.build("first")
		startPod()
		c.kubectl("exec store -- busybox cp /site/index.html /pg/kept")
		c.Guest("touch /etc/of-the-old-system-disk")

		c.install(today(t))
		c.restartDaemon()
		c.RD("start")
		c.kubectl("delete pod store")
		startPod()
		assert.Equal(t, c.RD("shell", "--", "sudo", "ls", "/var/lib/rd/kubernetes/hostpaths/data/pg"), "kept")

		c.RD("restart")
		assert.Equal(t, c.Guest("test ! -e /etc/of-the-old-system-disk && cat /data/pg/kept"), "first")
	})
}
