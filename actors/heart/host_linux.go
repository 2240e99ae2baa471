package heart

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/rd/supervisor/process"
)

const ownFiles = "/proc/self/fd"

func runningFile() string { return fmt.Sprintf("/proc/%d/exe", os.Getpid()) }

// adoptOrphans makes them our children, QEMU above all, so that they are reaped even where nobody else does that.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killOrphans ends those that no record names, as the instance's folder has been removed.
func killOrphans() (err error) {
	for _, orphan := range process.Adopted() {
		err = errors.Join(err, orphan.Kill())
	}
	return err
}
