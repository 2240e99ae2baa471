package faults

import (
	"os"
	"strings"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"example.com/rd/messages/control"
)

// harmlessEdits changes settings that need no restart.
func (r *row) harmlessEdits() {
	t, generation := r.t, r.TryStatus().Generation
	r.Configure(matrixSettings + "logs.keep = 7\n")
	r.AwaitGeneration(generation + 1)
	r.RD("set", "logs.keep=8")
	for _, c := range r.Status().Conditions {
		assert.Equal(t, c.ObservedGeneration, generation+2, c.Type)
		assert.Assert(t, c.Type == control.Settled || c.LastTransitionTime.Before(r.began), "%s lost its time", c.Type)
	}

	assert.Assert(t, strings.HasSuffix(r.RD("set", "--dry-run", "vm.cpus=7"), "\nThis would reboot the VM, for vm.cpus."))
	assert.Assert(t, strings.HasSuffix(r.RD("set", "--dry-run", "logs.keep=9"), "\nNothing would restart."))
	r.ExpectExit(3, words("set", "logs.keep=9", "vm.disk=2GiB"), "never shrinks")
	r.Configure(matrixSettings + "vm.disk = '2GiB'\n")
	r.Await("the smaller disk is refused", func() bool { return r.TryStatus().SettingsError != nil })
	for _, event := range r.Events(r.began) {
		assert.Equal(t, event.Type, "condition", "%v", event)
	}

	// The defaults would reboot the guest, for its memory.
	assert.NilError(t, os.Remove(r.Path("config")))
	r.RD("daemon", "restart")
	r.RD("start")
	assert.Equal(t, r.RD("get", "logs.keep"), "8")
	r.expectSameGuest()
}

func (r *row) editThatReboots() {
	generation := r.TryStatus().Generation
	r.Configure(matrixSettings + "vm.cpus = 3\nprocesses.steady = {command = ['sleep', '9006'], dir = '/', needs = 'engine'}\n")
	r.AwaitGeneration(generation + 1)
	assert.Equal(r.t, r.RD("shell", "nproc"), "3")
	assert.Equal(r.t, r.Count("sleep 9006"), 1)
	assert.Assert(r.t, cmp.Len(r.crashed(), min(len(r.EmulatorBugs(r.began)), 1)))
	r.RD("set", "processes=")
}
