//go:build linux

package fileserver_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"gotest.tools/v3/assert"
)

func (s *share) awaitOutput(script, want string) {
	s.t.Helper()
	s.eventually(func() error {
		if got, _ := run(s.guest, 0, script); got != want {
			return fmt.Errorf("%s printed %q, not %q", script, got, want)
		}
		return nil
	})
}

func TestTheGuestCachesUntilTheHostChanges(t *testing.T) {
	s := newShare(t)
	s.onHost("mkdir d; for i in $(seq 200); do echo $i >d/$i; done")
	statAll := func() {
		for i := range 210 {
			_ = unix.Stat(fmt.Sprint(s.guest, "/d/", i), new(unix.Stat_t))
		}
	}
	// The bind spares the walk through the mount's root, which is never cached.
	s.guest = s.bind(".")
	statAll()
	before := s.sync()
	statAll()
	assert.Equal(t, s.sync(), before, "the guest asked the server")

	s.onHost("echo longer >d/1; rm d/2; echo new >d/205")
	s.awaitOutput("stat -c %s d/1 d/205; test ! -e d/2", "7\n4")
}

func TestPipesSocketsAndAttributes(t *testing.T) {
	s := newShare(t)
	assert.Equal(t, s.inGuest("mkfifo pipe; echo through >pipe & cat pipe"), "through")
	listener, err := net.Listen("unix", filepath.Join(s.guest, "socket"))
	assert.NilError(t, err)
	defer listener.Close()
	conn, err := net.Dial("unix", listener.Addr().String())
	assert.NilError(t, err)
	conn.Close()
	s.refused("mknod disk b 8 0", "not permitted")

	s.inGuest("touch -d @1700000000.123456789 file")
	assert.Equal(t, s.onHost("stat -c %.9Y file"), "1700000000.123456789")
	assert.ErrorIs(t, unix.Setxattr(s.guest+"/file", "trusted.note", []byte("x"), 0), unix.ENOTSUP)
	assert.ErrorIs(t, unix.Setxattr(s.guest+"/file", "user.rd.owner", []byte("1:1"), 0), unix.ENOTSUP)
}

func TestOwners(t *testing.T) {
	s := newShare(t)
	const git = "git -c user.name=rd -c user.email=rd@example.com "
	s.onHost("git init -q repo; cd repo; echo 1 >file; git add .; " + git + "commit -qm one; git worktree add -q ../tree; echo 'gitdir: ../repo/.git/worktrees/tree' >../tree/.git")
	for _, user := range []uint32{0, 1000, 0} {
		for _, folder := range []string{"repo", "tree"} {
			s.inGuestAs(user, "cd "+folder+"; echo more >>file; "+git+"commit -qam more")
		}
		assert.Equal(t, s.inGuestAs(user, "stat -c %u repo repo/file"), fmt.Sprint(user, "\n0"))
	}
	s.onHost("cd repo; git fsck --strict")

	s.inGuest("mkdir data; : >data/locked; chmod 400 data/locked; ln -s locked data/link; chown -R 70:71 data; chmod 700 data")
	s.inGuestAs(1000, "umask 377; echo mine >mine")
	s.kill("server")
	assert.Equal(t, s.inGuestAs(5, "stat -c '%u:%g %a' data data/locked mine"), "70:71 700\n70:71 400\n1000:1000 400")
	assert.Equal(t, s.onHost("stat -c %u data mine | uniq"), fmt.Sprint(hostUser))
	size, err := unix.Listxattr(s.guest+"/data", nil)
	assert.NilError(t, err)
	assert.Equal(t, size, 0)
}

func TestAnOpenFileStaysWhenTheHostReplacesIt(t *testing.T) {
	s := newShare(t)
	s.onHost("yes old | head -c 300000 >file")
	fd := s.open(s.guest, "file", unix.O_RDONLY)
	defer unix.Close(fd)
	_, err := unix.Pread(fd, make([]byte, 10), 0)
	assert.NilError(t, err)
	s.onHost("echo new >next; mv next file")
	assert.Equal(t, s.inGuest("cat file"), "new")
	text, err := content(fd)
	assert.NilError(t, err)
	assert.Assert(t, text == strings.Repeat("old\n", 75_000))
}

func TestBindsFollowAReplacement(t *testing.T) {
	s := newShare(t)
	s.onHost("echo old >file; mkdir dist; echo old >dist/a")
	file, dist := s.bind("file"), s.bind("dist")
	assert.Equal(t, s.inGuest("cat "+file+" "+dist+"/a; test ! -e "+dist+"/b"), "old\nold")
	s.onHost("echo replaced >next; mv next file; rm -r dist")
	s.refused("ls dist", "No such file")
	s.onHost("mkdir dist; echo new >dist/b")
	assert.Equal(t, s.inGuest("cat "+file+" "+dist+"/*"), "replaced\nnew")
}

func TestABoundFileFollowsOnceItIsClosed(t *testing.T) {
	s := newShare(t)
	s.onHost("echo old >file")
	file := s.bind("file")
	fd := s.open(file, "", unix.O_RDONLY)
	s.onHost("echo replaced >next; mv next file")
	assert.Equal(t, s.inGuest("cat "+file), "old")
	unix.Close(fd)
	assert.Equal(t, s.inGuest("cat "+file), "replaced")
}

func TestSyncCoversChangesThatHaveNoEvent(t *testing.T) {
	s := newShare(t)
	s.onHost("echo old >file; ln file ../state/link")
	s.sync()
	fd := s.open(s.guest, "file", unix.O_RDONLY)
	defer unix.Close(fd)
	for _, want := range []string{"old\n", "NEW and longer"} {
		got, _ := content(fd)
		assert.Equal(t, got, want)
		s.onHost("printf 'NEW and longer' 1<>../state/link")
		s.sync()
	}
}

func TestAVolumeInsideABindStaysMounted(t *testing.T) {
	s := newShare(t)
	s.onHost("mkdir -p app/node_modules")
	s.inGuest("mount -t tmpfs volume app/node_modules; : >app/node_modules/package")
	s.onHost("touch app app/node_modules app/new; chmod 700 app/node_modules")
	s.kill("server")
	s.kill("agent")
	assert.Equal(t, s.inGuest("ls app/node_modules"), "package")
}

// watch returns a function that gives the events since its last call, without repeats in a row.
func (s *share) watch(path string) func() []string {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	assert.NilError(s.t, err)
	s.t.Cleanup(func() { unix.Close(fd) })
	kinds := map[uint32]string{
		unix.IN_CREATE: "create", unix.IN_DELETE: "delete", unix.IN_MOVED_FROM: "from", unix.IN_MOVED_TO: "to",
		unix.IN_MODIFY: "modify", unix.IN_CLOSE_WRITE: "close", unix.IN_ATTRIB: "attrib",
	}
	var mask uint32
	for kind := range kinds {
		mask |= kind
	}
	s.sync()
	_, err = unix.InotifyAddWatch(fd, path, mask)
	assert.NilError(s.t, err)
	return func() (events []string) {
		s.sync()
		data := make([]byte, 1<<16)
		n, _ := unix.Read(fd, data)
		for data = data[:max(n, 0)]; len(data) > 0; {
			var e unix.InotifyEvent
			size, _ := binary.Decode(data, binary.NativeEndian, &e)
			text := kinds[e.Mask&^unix.IN_ISDIR] + " " + string(bytes.TrimRight(data[size:][:e.Len], "\x00"))
			if e.Mask&unix.IN_ISDIR != 0 {
				text += "/"
			}
			events, data = append(events, text), data[size+int(e.Len):]
		}
		return slices.Compact(events)
	}
}

func TestWatchersGetTheHostsEvents(t *testing.T) {
	s := newShare(t)
	s.onHost("mkdir d other")
	events := s.watch(s.guest + "/d")
	// With the server stopped it reads both halves of a move together.
	check := func(script string, want ...string) {
		t.Helper()
		s.whileStopped(func() { s.onHost(script) }, unix.SIGCONT)
		assert.DeepEqual(t, events(), want)
	}
	check("echo 1 >d/a", "create a", "modify a", "close a")
	check("mv d/a d/b", "from a", "to b")
	check("chmod 600 d/b", "attrib b")
	check("mkdir d/sub; mv d/sub d/moved; rmdir d/moved", "create sub/", "from sub/", "to moved/", "delete moved/")
	check("echo 2 >d/next; mv d/next d/b", "create next", "from next", "to b", "modify b", "close b")
	check("mv d/b other", "delete b")
	check("rmdir d; mkdir d; echo 3 >d/c", "create c", "modify c", "close c")
	assert.Equal(t, s.onHost("cat d/c other/b; ls d"), "3\n2\nc")

	s.inGuest("echo 4 >d/own")
	assert.DeepEqual(t, events(), []string{"create own", "modify own", "close own"})
	s.kill("server")
	check("rm d/own", "delete own")
}

func TestAnOverflowOfEventsLosesNoChange(t *testing.T) {
	s := newShare(t)
	s.onHost("echo old >file; : >x; : >y")
	fd := s.open(s.guest, "file", unix.O_RDONLY)
	defer unix.Close(fd)
	s.inGuest("cat file; test ! -e new")
	var limit int
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	_, err := fmt.Sscan(string(text), &limit)
	assert.NilError(t, err)
	s.whileStopped(func() {
		for i := range limit + 1 {
			assert.NilError(t, os.Chmod(s.host+[]string{"/x", "/y"}[i%2], 0o644))
		}
		s.onHost("printf NEW 1<>file; : >new")
	}, unix.SIGCONT)
	got, err := content(fd)
	assert.NilError(t, err)
	assert.Equal(t, got, "NEW\n")
	s.inGuest("test -e new")
}

func TestAWriteThroughMmapIsSeen(t *testing.T) {
	s := newShare(t, func(s *share) { s.options.SweepInterval = 20 * time.Millisecond })
	s.onHost("echo old >file")
	onHost, inGuest := s.open(s.host, "file", unix.O_RDWR), s.open(s.guest, "file", unix.O_RDONLY)
	defer unix.Close(onHost)
	defer unix.Close(inGuest)
	assert.Equal(t, s.inGuest("cat file"), "old")
	mapped, err := unix.Mmap(onHost, 0, 4, unix.PROT_WRITE, unix.MAP_SHARED)
	assert.NilError(t, err)
	defer func() { assert.Check(t, unix.Munmap(mapped)) }()
	copy(mapped, "new")
	s.eventually(func() error {
		if got, err := content(inGuest); got != "new\n" {
			return errors.Join(err, errors.New(got))
		}
		return nil
	})
}

func TestAppendsFromBothSidesAreAllKept(t *testing.T) {
	s := newShare(t)
	s.onHost(": >log")
	done := make(chan error)
	go func() {
		_, err := run(s.host, hostUser, "for i in $(seq 500); do echo host; done >>log")
		done <- err
	}()
	s.inGuest("for i in $(seq 500); do echo guest; done >>log")
	assert.NilError(t, <-done)
	assert.Equal(t, s.inGuest("grep -c '^host$' log; grep -c '^guest$' log"), "500\n500")
}
