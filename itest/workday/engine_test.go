package workday

import (
	"strings"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

func (f fixture) imageStore() {
	context := f.home("platforms")
	f.write(context+"/Dockerfile", "FROM scratch\nCOPY Dockerfile /\n")
	f.Must(f.runIn(context, "docker", "buildx", "build", "--platform", "linux/amd64,linux/arm64", "--tag", "both",
		"--cache-to", "type=local,dest="+f.home("cache"), "--output", "type=image", "--output", "type=oci,dest="+f.home("both.tar"), "."))
	assert.Assert(f.t, harness.Exists(f.home("cache/index.json")))
	assert.Assert(f.t, cmp.Contains(f.Must(f.runIn("/", "tar", "--list", "--file", f.home("both.tar"))), "oci-layout"))
	for _, platform := range words("linux/amd64", "linux/arm64") {
		f.Docker("rm", f.Docker("create", "--pull", "never", "--platform", platform, "both", "none"))
	}
	if harness.Slow {
		f.RD("set", `containerEngine.daemonJSON={"features": {"containerd-snapshotter": false}}`)
		assert.Assert(f.t, f.warns("containerd-snapshotter in containerEngine.daemonJSON is ignored"))
		assert.Assert(f.t, f.Docker("images", "--quiet", "both") != "")
		f.RD("set", "containerEngine.daemonJSON=")
		f.RD("image-store", "switch")
	}
	f.Docker("rmi", "both")
}

func (f fixture) clientsProxies() {
	f.write(f.home(".docker/config.json"), `{"proxies": {"default": {"httpProxy": "http://me:`+password+`@proxy.example"}}}`)
	defer f.write(f.home(".docker/config.json"), "{}")
	assert.Equal(f.t, f.RD("docker", "run", "--rm", harness.Image, "sh", "-c", "echo $http_proxy"), "http://me:"+password+"@proxy.example")
	assert.Equal(f.t, f.Guest("grep -rls "+password+" /home/rd; true"), "")
}

const stack = `services:
  echo:
    image: busybox:local
    command: [probe, echo, "7"]
    ports: ["7040:7", "7040:7/udp"]
`

func (f fixture) swarm() {
	const warning = "live-restore is off"
	f.runShell("bystander")
	bystander := f.Container("bystander")
	f.Docker("swarm", "init")
	f.Await("the status tells of it", func() bool { return f.warns(warning) })
	assert.Equal(f.t, f.Container("bystander"), bystander)

	f.write(f.home("stack.yaml"), stack)
	f.Docker("stack", "deploy", "--resolve-image", "never", "--compose-file", f.home("stack.yaml"), "shop")
	f.echoes("tcp", "127.0.0.1:7040")
	f.echoes("udp", "127.0.0.1:7040")
	f.RD("restart")
	assert.Assert(f.t, f.warns(warning))
	f.echoes("tcp", "127.0.0.1:7040")

	f.Docker("start", "bystander")
	bystander = f.Container("bystander")
	f.Docker("swarm", "leave", "--force")
	f.Await("the swarm has left nothing", func() bool {
		return !f.warns(warning) && !isOpen("tcp", "127.0.0.1:7040") && f.Docker("info", "--format", "{{.LiveRestoreEnabled}}") == "true"
	})
	dockerd := f.Guest("pidof dockerd")
	f.Guest("kill -KILL " + dockerd)
	f.Await("dockerd is back", func() bool { return !strings.Contains(dockerd, f.Guest("pidof dockerd; true")) })
	assert.Equal(f.t, f.Container("bystander"), bystander)
}
