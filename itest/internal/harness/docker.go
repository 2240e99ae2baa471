package harness

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"gotest.tools/v3/assert"
)

// Image is a static busybox, which needs no registry.
const Image = "busybox:local"

// Idle is a container's command that ends when it is asked to.
var Idle = []string{"sh", "-c", "trap exit TERM; sleep 2147483647 & wait"}

// Shell is a container's command that runs each line of its input, and ends when it is asked to. See RunInContainer.
var Shell = []string{"sh", "-c", `trap exit TERM; while :; do if read -r line; then echo "$(eval "$line" 2>&1)"; else sleep 1; fi; done`}

// Docker runs the host's own client, which must succeed.
func (in *Instance) Docker(args ...string) string {
	in.T.Helper()
	return in.Must(Run(in.Command(append([]string{"docker"}, args...)...)))
}

// ImportBusybox makes Image from the host's busybox, and any further static programs.
func (in *Instance) ImportBusybox(programs ...string) {
	t := in.T
	t.Helper()
	busybox, err := exec.LookPath("busybox")
	assert.NilError(t, err, "install busybox-static")

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, path := range append(programs, busybox) {
		program, err := os.ReadFile(path)
		assert.NilError(t, err)
		assert.NilError(t, w.WriteHeader(&tar.Header{Name: "bin/" + filepath.Base(path), Mode: 0o755, Size: int64(len(program))}))
		_, err = w.Write(program)
		assert.NilError(t, err)
	}
	for applet := range strings.FieldsSeq("cat chmod chown dd echo head httpd ls mkdir sh sleep stat sync tty wc wget") {
		assert.NilError(t, w.WriteHeader(&tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}))
	}
	assert.NilError(t, w.Close())
	cmd := in.Command("docker", "import", "-", Image)
	cmd.Stdin = &archive
	in.Must(Run(cmd))
}

// ExpectBothArchitecturesRun checks `docker run --platform`, with the arch command that a folder has for each. That is made setuid root.
func (in *Instance) ExpectBothArchitecturesRun(folder string) {
	in.T.Helper()
	for _, arch := range []string{"amd64", "arm64"} {
		const pipeline = `tar --create --directory "$0/$1" --owner 0 --mode u+s arch | docker import --platform "linux/$1" - "arch:$1"`
		in.Must(Run(in.Command("sh", "-c", pipeline, folder, arch)))
		assert.Equal(in.T, in.Docker("run", "--rm", "--user", "1000", "--platform", "linux/"+arch, "arch:"+arch, "/arch"), arch+" 0")
	}
}

// Get makes one request of the Docker API, with no retry, and returns the body of a success.
func (in *Instance) Get(path string) (string, error) {
	client := http.Client{Timeout: Timeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", in.Path("dockerSocket"))
		},
	}}
	response, err := client.Get("http://docker" + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// Fetch returns the body at a URL, or else the error's text.
func Fetch(url string) string {
	client := http.Client{Timeout: Timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a body that is cut short fails the caller's comparison
	return strings.TrimSpace(string(body))
}

// RunInContainer has a Shell container run a line, and returns the first line of its
// output. Under emulation that is seconds quicker than `docker exec`.
func (in *Instance) RunInContainer(container, line string) string {
	t := in.T
	t.Helper()
	conn, err := net.Dial("unix", in.Path("dockerSocket"))
	assert.NilError(t, err)
	defer conn.Close()
	assert.NilError(t, conn.SetDeadline(time.Now().Add(Timeout)))
	fmt.Fprintf(conn, "POST /containers/%s/attach?stream=1&stdin=1&stdout=1 HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n", container)
	stream := bufio.NewReader(conn)
	response, err := http.ReadResponse(stream, nil)
	assert.NilError(t, err)
	defer response.Body.Close()
	assert.Equal(t, response.StatusCode, http.StatusSwitchingProtocols)

	fmt.Fprintln(conn, line)
	const frameHeader = 8
	_, err = stream.Discard(frameHeader)
	assert.NilError(t, err)
	answer, err := stream.ReadString('\n')
	assert.NilError(t, err)
	return strings.TrimSpace(answer)
}

// ContainerState is part of what the engine says of a container.
type ContainerState struct {
	Running   bool
	Pid       int
	StartedAt string
}

// Container inspects a container.
func (in *Instance) Container(name string) ContainerState {
	in.T.Helper()
	body, err := in.Get("/containers/" + name + "/json")
	assert.NilError(in.T, err)
	return Decode[struct{ State ContainerState }](in.T, body).State
}
