package rig

import (
	"os"
	"syscall"

	"gotest.tools/v3/assert"
)

// The paths of actors.
const (
	Forwarder  = "app/vm/ssh-forwarder"
	Hostagent  = "app/vm/hostagent"
	Engine     = "app/engine"
	Ports      = "app/ports"
	FileEvents = "app/file-events"
	Upkeep     = "app/upkeep"
	Proxy      = "app/docker-proxy"
	Rotator    = "app/vm/log-rotator"
	Watcher    = "config-watcher"
	Processes  = "processes"
)

// Fault is something done to a running instance that it must heal by itself.
type Fault struct {
	Name   string
	Inject func(*Instance)
	// Actor is the one that crashes, with a cause that holds Cause.
	Actor, Cause string
	// Reboots says that the guest cannot survive it.
	Reboots bool
	// Weight is its share of the soak, beyond the one turn that each has.
	Weight int
}

func signalling(signal syscall.Signal, name string) func(*Instance) {
	return func(in *Instance) { in.Signal(signal, name) }
}

func killing(actor string) func(*Instance) {
	return func(in *Instance) { in.RD("kill", actor, "--wait=false") }
}

func deleting(socket string) func(*Instance) {
	return func(in *Instance) { assert.NilError(in.T, os.Remove(in.Path(socket))) }
}

// inGuest takes no notice of how the script ends, as it may cut its own connection.
func inGuest(script string) func(*Instance) {
	return func(in *Instance) { in.Try("shell", "--", "sudo", "sh", "-c", script) }
}

// Faults lists those that need no step from the user.
func Faults() []Fault {
	const quick, slow, rare = 30, 2, 0
	return []Fault{
		{"forwarder crashes", killing(Forwarder), Forwarder, "killed on request", false, quick},
		{"SSH connection cut", inGuest("ss --kill --tcp sport = :22"), Forwarder, "connection was lost", false, quick},
		{"sshd killed", inGuest("kill -KILL $(pidof sshd) $(pidof sshd-session)"), Forwarder, "connection was lost", false, quick / 2},
		{"SSH connection hung", inGuest("kill -STOP $(pidof sshd) $(pidof sshd-session)"), Forwarder, "hung", false, slow},
		{"hostagent killed", signalling(syscall.SIGKILL, "hostagent"), Hostagent, "signal: killed", false, quick},
		{"hostagent frozen", signalling(syscall.SIGSTOP, "hostagent"), Hostagent, "stopped answering", false, slow},
		{"daemon killed", signalling(syscall.SIGKILL, "daemon"), "root", "signal: killed", false, quick},
		{"daemon frozen", signalling(syscall.SIGSTOP, "daemon"), "root", "silent", false, rare},
		{"heart killed", signalling(syscall.SIGKILL, "heart"), "root", "the heart died", false, quick / 2},
		{"dockerd killed", inGuest("kill -KILL $(pidof dockerd)"), Engine, "dockerd exited", false, slow},
		{"dockerd hung", inGuest("kill -STOP $(pidof dockerd)"), Engine, "dockerd hung", false, rare},
		{"log-rotator crashes", killing(Rotator), Rotator, "killed on request", false, quick},
		{"control crashes", killing("control"), "control", "killed on request", false, quick},
		{"docker-proxy crashes", killing(Proxy), Proxy, "killed on request", false, quick},
		{"engine crashes", killing(Engine), Engine, "killed on request", false, quick / 2},
		{"ports crashes", killing(Ports), Ports, "killed on request", false, quick / 2},
		{"file-events crashes", killing(FileEvents), FileEvents, "killed on request", false, quick / 2},
		{"upkeep crashes", killing(Upkeep), Upkeep, "killed on request", false, quick / 2},
		{"vm crashes", killing("app/vm"), "app/vm", "killed on request", false, quick / 2},
		{"app crashes", killing("app"), "app", "killed on request", false, quick / 2},
		{"config-watcher crashes", killing(Watcher), Watcher, "killed on request", false, quick / 2},
		{"processes crashes", killing(Processes), Processes, "killed on request", false, quick / 2},
		{"control socket deleted", deleting("controlSocket"), "control", "was deleted", false, quick / 2},
		{"Docker socket deleted", deleting("dockerSocket"), Proxy, "was deleted", false, quick / 2},
		{"QEMU killed", signalling(syscall.SIGKILL, "qemu"), Hostagent, "QEMU exited", true, slow},
		{"QEMU frozen", signalling(syscall.SIGSTOP, "qemu"), Hostagent, "QEMU did not answer", true, rare},
		{"guest kernel panic", inGuest("echo c >/proc/sysrq-trigger"), Hostagent, "kernel panicked", true, rare},
		{"poweroff in the guest", inGuest("poweroff"), Hostagent, "powered off", true, rare},
		{"reboot in the guest", inGuest("reboot"), Hostagent, "rebooted", true, rare},
	}
}
