//go:build unix

package autostart

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/poll"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

func TestTheAgentStartsTheInstanceAndStopsItAtLaunchdsSignal(t *testing.T) {
	home := t.TempDir()
	program, calls := filepath.Join(home, `r&d <"$x">`), filepath.Join(home, "calls & <more>")
	assert.NilError(t, os.WriteFile(program, []byte("#!/bin/sh\necho \"$*\" >>\"$RD_HOME\"\n"), 0o755))
	entry, err := For(paths.Paths{Instance: "work", Home: home}, "darwin", func(string) string { return "" })
	assert.NilError(t, err)
	assert.Equal(t, entry.Path(), home+"/Library/LaunchAgents/local.rd-work.plist")
	assert.NilError(t, entry.Enable("work", program, config.Variables{{Name: "RD_HOME", Value: calls}, {Name: "RD_CACHE"}}))
	assert.Assert(t, entry.Enabled())

	var agent struct {
		Args   []string `xml:"dict>array>string"`
		Values []string `xml:"dict>dict>string"`
	}
	text, err := os.ReadFile(entry.Path())
	assert.NilError(t, err)
	assert.NilError(t, xml.Unmarshal(text, &agent))
	assert.DeepEqual(t, agent.Values, []string{calls})

	job := exec.Command(agent.Args[0], agent.Args[1:]...)
	job.Env = append(os.Environ(), "RD_HOME="+calls)
	assert.NilError(t, job.Start())
	poll.WaitOn(t, poll.FileExists(calls), poll.WithTimeout(time.Minute))
	assert.NilError(t, job.Process.Signal(syscall.SIGTERM))
	assert.NilError(t, job.Wait())
	called, err := os.ReadFile(calls)
	assert.NilError(t, err)
	assert.Equal(t, string(called), "start --instance work --wait=false\nstop --instance work --timeout 45s\ndaemon stop --instance work\n")

	assert.NilError(t, entry.Disable())
	assert.Assert(t, !entry.Enabled())
	assert.ErrorContains(t, entry.Enable("work", "a\x01", nil), "control character")
	assert.NilError(t, os.WriteFile(entry.Path(), []byte("mine"), 0o644))
	assert.ErrorContains(t, entry.Enable("work", program, nil), "not one that rd wrote")
	assert.ErrorContains(t, entry.Disable(), "not one that rd wrote")
}
