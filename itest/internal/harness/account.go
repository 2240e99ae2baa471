package harness

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"gotest.tools/v3/assert"
)

// Account is who runs a command. The zero Account is whoever runs the test.
type Account struct {
	// Prefix goes before each command.
	Prefix []string
	uid    int
}

// Own gives the account a file.
func (a Account) Own(t testing.TB, path string) {
	t.Helper()
	if a.uid != 0 {
		assert.NilError(t, os.Chown(path, a.uid, a.uid))
	}
}

func become(uid int) []string {
	return []string{"setpriv", "--reuid", strconv.Itoa(uid), "--regid", strconv.Itoa(uid), "--clear-groups"}
}

// Unprivileged returns an account without privilege. For root that is nobody, with the
// subordinate ids that any user has, given in a mount namespace to leave the host as it is.
func Unprivileged(t testing.TB) Account {
	t.Helper()
	if os.Geteuid() != 0 {
		return Account{}
	}
	const nobody = 65534
	ranges := filepath.Join(t.TempDir(), "subids")
	assert.NilError(t, os.WriteFile(ranges, []byte("nobody:3000000:65536\n"), 0o644))
	const script = `mount --bind "$0" /etc/subuid && mount --bind "$0" /etc/subgid && exec "$@"`
	return Account{Prefix: append([]string{"unshare", "--mount", "sh", "-c", script, ranges}, become(nobody)...), uid: nobody}
}

// OtherUser returns another user of the host, who owns no instance.
func OtherUser() Account {
	if os.Geteuid() == 0 {
		return Account{Prefix: become(54321)}
	}
	return Account{Prefix: append([]string{"unshare", "--map-root-user", "--map-auto"}, become(4321)...)}
}

// MountTmpfs puts RD_HOME on a small filesystem that only the instance's commands see.
func (in *Instance) MountTmpfs(size string) {
	t := in.T
	t.Helper()
	assert.NilError(t, os.Mkdir(in.Home, 0o755))
	unshare, enter := []string{"--mount"}, []string{"nsenter", "--mount"}
	if os.Geteuid() != 0 {
		unshare, enter = append(unshare, "--map-root-user"), append(enter, "--user", "--preserve-credentials")
	}
	in.enter(exec.Command("unshare", append(unshare, "sh", "-c", `mount -t tmpfs -o "size=$1" rd "$0" && echo && read -r _`, in.Home, size)...), enter)
}

// Emulate has the instance's commands run another architecture's programs, by a line of binfmt_misc.
// They become root in a user namespace, as only that can have such lines of its own, from Linux 6.7 on.
func (in *Instance) Emulate(registration string) {
	in.T.Helper()
	const script = `mount -t binfmt_misc rd /proc/sys/fs/binfmt_misc && echo "$0" >/proc/sys/fs/binfmt_misc/register && echo && read -r _`
	enter := []string{"nsenter", "--mount", "--user"}
	if os.Geteuid() != 0 {
		enter = append(enter, "--preserve-credentials")
	}
	in.enter(in.Command("unshare", "--mount", "--map-root-user", "--map-auto", "env", "-u", rootVariable, "sh", "-c", script, registration), enter)
}

// enter moves the instance's commands to the namespaces of a holder, which prints a line when they are ready.
func (in *Instance) enter(holder *exec.Cmd, nsenter []string) {
	t := in.T
	t.Helper()
	holder.Stderr = os.Stderr
	release, err := holder.StdinPipe()
	assert.NilError(t, err)
	ready, err := holder.StdoutPipe()
	assert.NilError(t, err)
	assert.NilError(t, holder.Start())
	in.afterStop = func() { release.Close(); _ = holder.Wait() }
	_, err = bufio.NewReader(ready).ReadString('\n')
	assert.NilError(t, err, "%s failed", holder)

	in.Account.Prefix = slices.Concat(nsenter, []string{"--target", strconv.Itoa(holder.Process.Pid)})
	in.paths = Decode[map[string]string](t, in.RD("paths", "-o", "json"))
}

// HideHostEngine follows MountTmpfs. It gives the instance's commands an empty /run and no
// DOCKER_HOST, as on a host without Docker.
func (in *Instance) HideHostEngine() {
	in.T.Helper()
	in.Must(Run(in.Command("mount", "-t", "tmpfs", "rd", "/run")))
	in.Account.Prefix = append(in.Account.Prefix, "env", "-u", "DOCKER_HOST")
}
