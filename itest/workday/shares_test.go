package workday

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/itest/internal/rig"
)

func (d day) ownerOf(path string) uint32 {
	info, err := os.Stat(path)
	assert.NilError(d.t, err)
	return info.Sys().(*syscall.Stat_t).Uid
}

func (d day) shares() {
	t, odd, data := d.t, filepath.Join(d.Root, oddFolder), d.home("data")
	d.write(data+"/given", "from the host")
	d.obedient("db", "-v", data+":/data", "-v", odd+":/odd")
	assert.Equal(t, d.Tell("db", "cat /data/given /odd/file"), "from the hostodd")
	assert.Equal(t, d.Tell("db", "mkdir /data/db && chown 999:999 /data/db && chmod 700 /data/db && stat -c '%u %a' /data/db"), "999 700")
	assert.Equal(t, d.Docker("exec", "--user", "999", "db", "sh", "-c", "echo row >/data/db/table && stat -c %u /data/db/table"), "999")
	assert.Equal(t, d.ownerOf(data+"/db/table"), d.ownerOf(d.home("")))
	assert.Equal(t, d.Must(d.in("/", "cat", data+"/db/table")), "row")

	// The guest has mounted it writable, so it is the host that refuses.
	assert.Assert(t, cmp.Contains(d.Tell("db", "echo changed >/odd/file"), "Read-only file system"))
	assert.Assert(t, cmp.Regexp(`^rw,`, d.RD("shell", "--", "findmnt", "-no", "OPTIONS", odd)))

	assert.Equal(t, d.Must(d.in(odd, d.Binary, "shell", "--", "cat", "file")), "odd")
	assert.Equal(t, d.Must(d.in("/", d.Binary, "shell", "--", "pwd")), "/home/rd")
}

func (d day) refusedBinds() {
	private := filepath.Join(d.Root, "private")
	d.write(private+"/file", "")
	assert.NilError(d.t, os.Symlink(private, d.home("link")))
	remedy := `[[mounts]] table with path = "` + private + `"`
	for _, args := range [][]string{
		{"docker", "run", "-v", private + ":/x", rig.Image, "ls"},
		{"docker", "run", "--mount", "type=bind,target=/x,source=" + private + "/file", rig.Image, "ls"},
		{"docker", "run", "-v", d.home("link") + ":/x", rig.Image, "ls"},
		{"docker", "volume", "create", "-o", "type=none", "-o", "o=bind", "-o", "device=" + private},
		{d.Binary, "docker", "run", "-v", private + ":/x", rig.Image, "ls"},
	} {
		d.fails(d.in("/", args...), remedy)
	}
	d.fails(d.in(private, d.Binary, "docker", "run", "-v", ".:/x", rig.Image, "ls"), "the current folder is not shared")

	assert.Assert(d.t, d.warns("unplugged is not shared"))
	d.fails(d.in("/", "docker", "run", "-v", d.Root+"/unplugged:/x", rig.Image, "ls"), "unplugged is not shared")
	d.fails(d.Try("shell", "--", "sudo", "mkdir", d.Root+"/unplugged/db"), "Read-only")

	// Ryuk binds the socket by whichever of the two paths its client knows.
	d.obedient("ryuk", "-v", "/var/run/docker.sock:/a", "-v", d.Path("dockerSocket")+":/b", "-v", "/dev:/c", "-v", "/sys:/d:ro", "-v", "/lib/modules:/e")
	for _, socket := range words("/a", "/b") {
		assert.Equal(d.t, d.Tell("ryuk", "probe docker "+socket), "HTTP/1.0 200 OK")
	}
	assert.Equal(d.t, d.Tell("ryuk", "ls -d /c/vdb /d/kernel /e/*/kernel | wc -l"), "3")
}

func (d day) hotReload() {
	app := d.home("app")
	for _, name := range words("/src/main.js", "/src/old.js", "/single.conf") {
		d.write(app+name, "first")
	}
	d.run("watcher", "-v", app+"/src:/src", "-v", app+"/single.conf:/single.conf", rig.Image, "probe", "watch", "/src", "/single.conf")
	sees := func(event string) func() bool {
		return func() bool {
			log, _ := d.Get("/containers/watcher/logs?stdout=1")
			return strings.Contains(log, event)
		}
	}
	d.Await("the host watches too", func() bool { d.write(app+"/src/main.js", "second"); return sees("WRITE /src/main.js")() })

	d.write(app+"/saved", "as an editor saves")
	assert.NilError(d.t, os.Rename(app+"/saved", app+"/single.conf"))
	d.Await("the replaced file is seen", sees("/single.conf"))
	assert.NilError(d.t, os.Remove(app+"/src/old.js"))
	d.Await("the removal is seen", sees("REMOVE /src/old.js"))
	assert.Equal(d.t, d.Docker("exec", "watcher", "cat", "/single.conf", "/src/main.js"), "as an editor savessecond")
}
