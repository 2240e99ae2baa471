// Package timeouts lets a test shorten rd's long limits. A released binary cannot: only one that
// is built with the tag testtimeouts reads RD_TEST_TIMEOUTS, which the daemon and the hostagent
// inherit from the command that starts them:
//
//	RD_TEST_TIMEOUTS=frozenQEMU=5s,hungGuest=30s,powerButton=5s
//
// An unknown name or a bad duration is a panic, so that a mistake does not only make a test slow.
//
// The lease has no name here. Its limit is a constant in the guest's script, which the host cannot
// reach. A test shortens it until the next boot by running this as root in the guest, after which the
// console says "no supervisor for 10 seconds":
//
//	sed s/patience_seconds=120/patience_seconds=10/ /usr/libexec/rd/lease >/run/short-lease
//	mkdir -p /run/systemd/system/rd-lease.service.d
//	printf '[Service]\nExecStart=\nExecStart=/bin/bash /run/short-lease\n' >/run/systemd/system/rd-lease.service.d/short.conf
//	systemctl daemon-reload && systemctl restart rd-lease
//
// It is rd's own wiring and may change in any release.
package timeouts

// Name identifies a limit.
type Name string

const (
	// FrozenQEMU is how long QEMU may leave its monitor unanswered. It is rounded up to whole polls of 5 seconds.
	FrozenQEMU Name = "frozenQEMU"
	// HungGuest is how long a guest may show no sign of life. An idle one shows one only every 10 seconds.
	HungGuest Name = "hungGuest"
	// PowerButton is how long a guest has to shut down before QEMU is killed. A healthy guest gets no longer.
	PowerButton Name = "powerButton"
	// Recovery is how long an actor that Settled does not depend on must run again before it counts as recovered.
	Recovery Name = "recovery"
)
