package workday

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/harness"
)

func (f fixture) ownerOf(path string) uint32 {
	info, err := os.Stat(path)
	assert.NilError(f.t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func (f fixture) shares() {
	t, odd, data := f.t, filepath.Join(f.Root, oddFolder), f.home("data")
	f.write(data+"/given", "from the host")
	f.runShell("db", "-v", data+":/data", "-v", odd+":/odd")
	assert.Equal(t, f.RunInContainer("db", "cat /data/given /odd/file"), "from the hostodd")
	assert.Equal(t, f.RunInContainer("db", "mkdir /data/db && chown 999:999 /data/db && chmod 700 /data/db && stat -c '%u %a' /data/db"), "999 700")
	assert.Equal(t, f.Docker("exec", "--user", "999", "db", "sh", "-c", "echo row >/data/db/table && stat -c %u /data/db/table"), "999")
	assert.Equal(t, f.ownerOf(data+"/db/table"), f.ownerOf(f.home("")))
	assert.Equal(t, f.Must(f.runIn("/", "cat", data+"/db/table")), "row")

	// The guest has mounted it writable, so it is the host that refuses.
	assert.Assert(t, cmp.Contains(f.RunInContainer("db", "echo changed >/odd/file"), "Read-only file system"))
	assert.Assert(t, cmp.Regexp(`^rw,`, f.RD("shell", "--", "findmnt", "-no", "OPTIONS", odd)))

	assert.Equal(t, f.Must(f.runIn(odd, f.Binary, "shell", "--", "cat", "file")), "odd")
	assert.Equal(t, f.Must(f.runIn("/", f.Binary, "shell", "--", "pwd")), "/home/rd")
}

func (f fixture) refusedBinds() {
	private := filepath.Join(f.Root, "private")
	f.write(private+"/file", "")
	assert.NilError(f.t, os.Symlink(private, f.home("link")))
	advice := `[[mounts]] table with path = "` + private + `"`
	for _, args := range [][]string{
		{"docker", "run", "-v", private + ":/x", harness.Image, "ls"},
		{"docker", "run", "--mount", "type=bind,target=/x,source=" + private + "/file", harness.Image, "ls"},
		{"docker", "run", "-v", f.home("link") + ":/x", harness.Image, "ls"},
		{"docker", "volume", "create", "-o", "type=none", "-o", "o=bind", "-o", "device=" + private},
		{f.Binary, "docker", "run", "-v", private + ":/x", harness.Image, "ls"},
	} {
		f.fails(f.runIn("/", args...), advice)
	}
	f.fails(f.runIn(private, f.Binary, "docker", "run", "-v", ".:/x", harness.Image, "ls"), "the current folder is not shared")

	assert.Assert(f.t, f.warns("unplugged is not shared"))
	f.fails(f.runIn("/", "docker", "run", "-v", f.Root+"/unplugged:/x", harness.Image, "ls"), "unplugged is not shared")
	f.fails(f.Try("shell", "--", "sudo", "mkdir", f.Root+"/unplugged/db"), "Read-only")

	// Ryuk binds the socket by whichever of the two paths its client knows.
	f.runShell("ryuk", "-v", "/var/run/docker.sock:/a", "-v", f.Path("dockerSocket")+":/b", "-v", "/dev:/c", "-v", "/sys:/d:ro", "-v", "/lib/modules:/e")
	for _, socket := range words("/a", "/b") {
		assert.Equal(f.t, f.RunInContainer("ryuk", "probe docker "+socket), "HTTP/1.0 200 OK")
	}
	assert.Equal(f.t, f.RunInContainer("ryuk", "ls -d /c/vdb /d/kernel /e/*/kernel | wc -l"), "3")
}

func (f fixture) hotReload() {
	app := f.home("app")
	for _, name := range words("/src/main.js", "/src/old.js", "/single.conf") {
		f.write(app+name, "first")
	}
	f.run("watcher", "-v", app+"/src:/src", "-v", app+"/single.conf:/single.conf", harness.Image, "probe", "watch", "/src", "/single.conf")
	sees := func(event string) func() bool {
		return func() bool {
			log, _ := f.Get("/containers/watcher/logs?stdout=1")
			return strings.Contains(log, event)
		}
	}
	f.Await("the host watches too", func() bool { f.write(app+"/src/main.js", "second"); return sees("WRITE /src/main.js")() })

	f.write(app+"/saved", "as an editor saves")
	assert.NilError(f.t, os.Rename(app+"/saved", app+"/single.conf"))
	f.Await("the replaced file is seen", sees("/single.conf"))
	assert.NilError(f.t, os.Remove(app+"/src/old.js"))
	f.Await("the removal is seen", sees("REMOVE /src/old.js"))
	assert.Equal(f.t, f.Docker("exec", "watcher", "cat", "/single.conf", "/src/main.js"), "as an editor savessecond")
}
