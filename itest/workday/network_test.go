package workday

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
)

func (d day) hostsNetwork() {
	t := d.t
	port := rig.Serve(d.t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the host") }), nil)
	d.Docker("network", "create", "own")
	t.Cleanup(func() { d.Docker("network", "rm", "own") })
	d.obedient("bridged", "--add-host", "gateway:host-gateway")
	d.obedient("networked", "--network", "own")
	assert.Equal(t, d.Tell("bridged", "wget -qO- http://gateway:"+port), "the host")

	d.serveNames("127.0.0.2", "192.0.2.2")
	d.serveNames("127.0.0.3", "192.0.2.3")
	for _, container := range words("bridged", "networked") {
		assert.Equal(t, d.Tell(container, "wget -qO- http://host.docker.internal:"+port), "the host")
		for _, n := range words("2", "3") {
			d.setResolvers("127.0.0." + n)
			d.Await("the resolver has changed", func() bool { return d.Tell(container, "probe lookup intranet.example") == "192.0.2."+n })
		}
	}
}

// setResolvers does as a VPN does; in this namespace, that file is the tests' own.
// The file's time stays the same, as it does for changes in quick succession.
func (d day) setResolvers(addresses ...string) {
	list := rig.Built("resolv.conf")
	assert.NilError(d.t, os.WriteFile(list, []byte("nameserver "+strings.Join(addresses, "\nnameserver ")+"\n"), 0o644))
	assert.NilError(d.t, os.Chtimes(list, time.Time{}, time.Unix(1e9, 0)))
}

func (d day) names() {
	resolves := func(after string) {
		d.t.Helper()
		d.Await("names resolve after "+after, func() bool {
			return strings.HasPrefix(d.Guest("getent ahostsv4 intranet.example; true"), "192.0.2.2 ")
		})
	}
	d.serveNames("127.0.0.2", "192.0.2.2")
	d.setResolvers("127.0.0.9", "127.0.0.2")
	resolves("the first resolver has gone")

	qemusFiles := func() int {
		files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", d.PIDs()["qemu"]))
		assert.NilError(d.t, err)
		return len(files)
	}
	before := qemusFiles()
	assert.Equal(d.t, d.Guest("getent ahostsv4 $(seq -f host%g.example 200) | grep -c '^192.0.2.2 *STREAM'"), "200")
	assert.Assert(d.t, qemusFiles() < before+20, "each question costs QEMU a socket")
	assert.Assert(d.t, cmp.Contains(d.Guest("RES_OPTIONS=use-vc getent ahostsv4 tcp.example"), "192.0.2.2 "))

	d.RD("daemon", "restart")
	resolves("a restart of the daemon")
	d.RD("stop")
	d.RD("start")
	resolves("a resume")
}

func (d day) sshAgent() {
	const socket = "/run/host-services/ssh-auth.sock"
	t, context := d.t, d.home("private-build")
	d.write(context+"/Dockerfile", "FROM busybox:local\nRUN --mount=type=ssh probe keys $SSH_AUTH_SOCK")
	for _, client := range [][]string{{"docker", "buildx"}, {d.Binary, "docker"}} {
		result := d.in(context, append(client, "build", "--no-cache", "--progress=plain", "--ssh", "default", ".")...)
		d.Must(result)
		assert.Assert(t, cmp.Contains(result.Stderr, "the host's key"))
	}

	d.fails(d.in("/", "docker", "run", "-v", socket+":/agent", rig.Image, "ls"), "network.sshAgent=auto")
	d.RD("set", "network.sshAgent=auto")
	d.obedient("git", "--user", "999", "-v", d.Root+"/agent:/agent")
	assert.Equal(t, d.Tell("git", "probe keys /agent"), "the host's key")
	d.RD("daemon", "restart")
	d.Await("the agent is back", func() bool { return d.Tell("git", "probe keys /agent") == "the host's key" })
	d.RD("set", "network.sshAgent=")
	assert.Assert(t, d.Tell("git", "probe keys /agent") != "the host's key")
}

// helper is a Docker credential helper that knows one login.
const helper = `#!/bin/sh
case $1 in
get) echo '{"Username": "` + user + `", "Secret": "` + password + `"}' ;;
list) echo {} ;;
esac
`

func (d day) companyNetwork() {
	t, images := d.t, newRegistry()
	certificate, authority := rig.Certify(d.t, "host.docker.internal", "behind.example")
	securePort, plainPort := rig.Serve(d.t, withLogin(images), certificate), rig.Serve(d.t, images, nil)
	secure, plain, behind := "host.docker.internal:"+securePort, "host.docker.internal:"+plainPort, "behind.example:"+securePort
	var tunnels atomic.Int64
	proxyPort := rig.Serve(d.t, tunnel("behind.example", &tunnels), nil)

	// One small layer keeps each transfer short.
	d.write(d.home("small/file"), "small")
	d.Must(d.in(d.home(""), "sh", "-c", `tar -c small | docker import - "$0"`, secure+"/library/small"))
	d.fails(d.in("/", "docker", "push", secure+"/library/small"), "unknown authority")
	d.obedient("bystander")
	bystander := d.Container("bystander")

	d.write(d.home("company.pem"), authority)
	d.RD("set", "network.caCertificates=~/company.pem", fmt.Sprintf("network.proxy=http://%s:%s@localhost:%s", user, password, proxyPort),
		"containerEngine.registryMirrors=http://"+plain, "containerEngine.insecureRegistries="+plain, "containerEngine.subnets=10.77.0.0/16",
		`containerEngine.daemonJSON={"labels": ["desk=7"]}`, "vm.sysctls=vm.swappiness=7")
	assert.Equal(t, d.Container("bystander"), bystander)
	assert.Equal(t, d.Tell("bystander", "echo $(cat /proc/sys/vm/swappiness /proc/sys/vm/max_map_count /proc/sys/fs/inotify/max_user_instances)"), "7 1048576 8192")
	assert.Equal(t, d.Docker("info", "--format", "{{.Labels}}"), "[desk=7]")
	assert.Assert(t, cmp.Contains(d.Docker("inspect", "--format", "{{.HostConfig.LogConfig}}", "bystander"), "max-size:20m"))
	d.Docker("network", "create", "corporate")
	assert.Assert(t, cmp.Contains(d.Docker("network", "inspect", "--format", "{{.IPAM.Config}}", "corporate"), "10.77."))
	d.Docker("network", "rm", "corporate")

	d.fails(d.Try("docker", "push", secure+"/library/small"), "no basic auth credentials")
	d.write(d.home("bin/docker-credential-company"), helper)
	d.Must(d.in("/", "chmod", "+x", d.home("bin/docker-credential-company")))
	d.write(d.home(".docker/config.json"), fmt.Sprintf(`{"credHelpers": {%q: "company"}}`, behind))
	d.Must(d.in("/", "sh", "-c", `echo "$3" | "$0" docker login --username "$2" --password-stdin "$1"`, d.Binary, secure, user, password))
	d.RD("docker", "push", secure+"/library/small")
	d.Docker("rmi", secure+"/library/small")
	for _, image := range words(secure+"/library/small", plain+"/library/small", "small") {
		d.Docker("pull", image)
		d.Docker("rmi", image)
	}
	assert.Equal(t, tunnels.Load(), int64(0))
	d.RD("docker", "pull", behind+"/library/small")
	assert.Assert(t, tunnels.Swap(0) > 0)

	d.Docker("rm", "--force", "bystander")
	d.RD("set", "containerEngine.name=containerd")
	defer d.Try("set", "containerEngine.name=")
	for _, image := range words(behind+"/library/small", plain+"/library/small", "small") {
		d.RD("nerdctl", "pull", "--quiet", image)
	}
	assert.Assert(t, tunnels.Load() > 0)

	d.RD("nerdctl", "create", "--name", "made", "small", "true")
	secrets := "-e " + password + " -e " + strings.TrimPrefix(login, "Basic ")
	assert.Equal(t, d.Guest("grep -rls "+secrets+" /home/rd /root /etc /var/log /var/lib/rd/nerdctl /var/lib/docker/containers /var/lib/containerd/*.bolt; journalctl | grep "+secrets+"; true"), "")
	assert.Equal(t, d.in("/", "sh", "-c", `grep -r `+secrets+` "$0"`, d.Path("logs")).Code, 1)
	d.RD("set", "network=", "vm.sysctls=", "containerEngine.registryMirrors=", "containerEngine.daemonJSON=", "containerEngine.name=")
	assert.Equal(t, d.Guest("cat /proc/sys/vm/swappiness"), "60")
	d.obedient("later")
	assert.Assert(t, cmp.Regexp(`^10\.77\.0\.`, d.Docker("inspect", "--format", "{{.NetworkSettings.IPAddress}}", "later")))
}

func (d day) refusedSettings() {
	for _, tc := range [][3]string{
		{"vm.sysctls", "vm.nonsense=1", "the guest has no vm.nonsense"},
		{"network.caCertificates", "~/gone.pem", "gone.pem, which is missing"},
		{"containerEngine.daemonJSON", `{"nonsense": 1}`, "nonsense"},
	} {
		d.Refused(1, words("set", tc[0]+"="+tc[1]), tc[2])
		d.Docker("ps")
		d.RD("set", tc[0]+"=")
	}
}
