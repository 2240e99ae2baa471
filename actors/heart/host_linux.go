package heart

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"example.com/rd/supervisor/process"
)

const fdDir = "/proc/self/fd"

func runningFile() string { return fmt.Sprintf("/proc/%d/exe", os.Getpid()) }

// adoptOrphans makes orphaned descendants, such as QEMU, our children, so that they are reaped even where init does not.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killOrphans ends the orphans that have no record, because the instance's folder has been removed.
func killOrphans() (err error) {
	for _, orphan := range process.Adopted() {
		err = errors.Join(err, orphan.Kill())
	}
	return err
}
