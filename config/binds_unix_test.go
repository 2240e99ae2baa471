//go:build unix

package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/config/paths"
)

func TestWhatABindGets(t *testing.T) {
	root := paths.Resolved(t.TempDir())
	for _, dir := range []string{"real/home/src", "other", "job"} {
		assert.NilError(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	for link, target := range map[string]string{"home": "real/home", "real/home/out": root + "/other", "other/in": "../job"} {
		assert.NilError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	paths := paths.Paths{Home: root + "/home", Sockets: root + "/home/run", UsersAgent: root + "/agent"}
	linked := Mounts{{"~/out", true}, {"~", true}, {root + "/usb", true}}.Share(paths)
	assert.DeepEqual(t, linked.Shares, Shares{{root + "/home", true}, {root + "/other", true}})
	assert.DeepEqual(t, linked.Absent, []string{root + "/usb"})
	sharing := Mounts{{root + "/job", false}, {"~", true}, {"~/gone", true}}.Share(paths)
	shares, warnings := sharing.Shares, sharing.Warnings
	assert.Assert(t, cmp.Len(sharing.Absent, 0), "the guest would make that folder on the host")
	assert.DeepEqual(t, shares, Shares{{root + "/home", true}, {root + "/job", false}})
	assert.Assert(t, len(warnings) == 1 && strings.Contains(warnings[0], "gone is not shared"))

	binder := Binder{Paths: paths, Shares: shares, SSHAgent: None, Test: func(_ FileTest, path string) bool { return path == "/dev" || path == "/guest's" }}
	for source, want := range map[string]string{
		"volume": "volume", "/dev/": "/dev/", "/var/log/my-app": "/var/log/my-app", "/guest's": "/guest's", "/var/run/docker.sock": "/var/run/docker.sock",
		root + "/home/new": root + "/home/new", root + "/real/home/src": root + "/home/src", root + "/other/in/x": root + "/job/x",
		paths.DockerSocket(): GuestDockerSocket,
	} {
		got, err := binder.Source(source)
		assert.Check(t, err, source)
		assert.Check(t, cmp.Equal(got, want))
	}
	for source, want := range map[string]string{
		root + "/other": `path = "` + root + `/other"`, root + "/home/out": `path = "` + root + `/other"`, root + "/job/../other": "is not shared",
		root + "/jobs": "is not shared", "/etc/passwd": "copy it", GuestHome + "/data": "the current folder", paths.UsersAgent: "network.sshAgent=auto",
	} {
		_, err := binder.Source(source)
		assert.Check(t, cmp.ErrorContains(err, want), source)
	}
	binder.SSHAgent = Auto
	agent, err := binder.Source(paths.UsersAgent)
	assert.NilError(t, err)
	assert.Equal(t, agent, GuestSSHAgent)
}
