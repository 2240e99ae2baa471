package workday

import (
	"os"
	"strings"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
)

const project = `services:
  db:
    image: busybox:local
    command: [sh, -c, "echo row >/data/index.html; echo db is up; exec httpd -f -h /data"]
    volumes: [data:/data]
    stop_grace_period: 0s
    healthcheck: {test: [CMD, cat, /data/index.html], interval: 3s, timeout: 1m, retries: 100}
  web:
    build: .
    depends_on: {db: {condition: service_healthy}}
    volumes: [./site:/site]
    ports: ["7040:80"]
    stop_grace_period: 0s
volumes:
  data:
`

func (d day) compose() {
	t, shop := d.t, d.home("shop")
	d.write(shop+"/compose.yaml", project)
	d.write(shop+"/site/index.html", "the shop")
	d.write(shop+"/Dockerfile", "FROM busybox:local\nRUN echo built >/built\n"+`CMD ["httpd", "-f", "-h", "/site"]`)
	compose := func(args ...string) string {
		t.Helper()
		return d.Must(d.in(shop, append(words("docker", "compose"), args...)...))
	}
	compose("up", "--wait")
	d.Await("the site answers", func() bool { return rig.Fetch("http://127.0.0.1:7040") == "the shop" })

	followed := d.home("followed")
	follower := d.Command("sh", "-c", `exec docker compose logs -f >"$0"`, followed)
	follower.Dir = shop
	assert.NilError(t, follower.Start())
	assert.Equal(t, compose("exec", "-T", "web", "wget", "-qO-", "http://db"), "row")
	compose("exec", "-T", "db", "sh", "-c", "echo a later line >/proc/1/fd/1")
	d.Await("the log is followed", func() bool { text, _ := os.ReadFile(followed); return strings.Contains(string(text), "a later line") })
	compose("cp", "web:/built", ".")
	assert.Equal(t, d.Must(d.in(shop, "cat", "built")), "built")

	compose("down", "-v")
	assert.NilError(t, follower.Wait())
	d.isClosed("127.0.0.1:7040")
	assert.Equal(t, d.Docker("volume", "ls", "-q", "--filter", "name=shop"), "")
}

// Ryuk's image is in a registry, out of reach. refusedBinds does what it does.
func (d day) testcontainers() {
	assert.Assert(d.t, cmp.Contains(
		d.RD("run", "env", "TESTCONTAINERS_RYUK_DISABLED=true", "BUSYBOX="+rig.Image, rig.Built("testcontainers"), "-test.v"), "--- PASS: TestAMappedPortAnswers"))
}

func (d day) containerd() {
	t := d.t
	d.obedient("always", "--restart=always", "-v", "kept:/kept", "-p", "7050:7")
	d.Tell("always", "echo mine >/kept/file")
	d.Docker("save", "-o", d.home("image.tar"), rig.Image)
	d.Refused(1, words("nerdctl", "ps"), "containerEngine.name=containerd")

	assert.Assert(t, cmp.Contains(d.Try("set", "--dry-run", "containerEngine.name=containerd").Stdout, "switch the engine"))
	d.RD("set", "containerEngine.name=containerd")
	defer d.Try("set", "containerEngine.name=")
	d.isClosed("127.0.0.1:7050")
	d.fails(d.in("/", "docker", "ps"), "the engine is containerd")
	d.Must(d.in(d.home(""), d.Binary, "nerdctl", "load", "-i", "image.tar"))
	d.write(d.home("site/index.html"), "from containerd")
	d.Refused(1, words("nerdctl", "run", "-v", d.Root+":/x", rig.Image, "ls"), "is not shared")
	d.RD("nerdctl", "run", "-d", "-p", "7051:80", "-p", "127.0.0.2:7052:80", "-v", d.home("site")+":/site", rig.Image,
		"sh", "-c", "trap exit TERM; httpd -h /site; sleep 1000 & wait")
	for _, address := range words("127.0.0.1:7051", "127.0.0.2:7052") {
		d.Await(address+" answers", func() bool { return rig.Fetch("http://"+address) == "from containerd" })
	}

	d.RD("set", "containerEngine.name=moby")
	assert.Assert(t, isOpen("tcp", "127.0.0.1:7050"))
	assert.Equal(t, d.Docker("inspect", "--format", "{{.RestartCount}}", "always"), "0")
	assert.Equal(t, d.Tell("always", "cat /kept/file"), "mine")
	d.Await("containerd's containers have stopped", func() bool { return !isOpen("tcp", "127.0.0.1:7051") })
}
