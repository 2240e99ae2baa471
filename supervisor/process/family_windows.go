package process

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Descendants are kept in a job object that is named after the identity. None can
// leave it, and Windows ends them all when its last handle closes, as it does when we die.

// openJob makes an empty job if there is none.
func (id Identity) openJob() (*os.File, error) {
	name := fmt.Sprintf(`Local\rd-%d-%d`, id.PID, id.StartTime)
	job, err := windows.CreateJobObject(nil, windows.StringToUTF16Ptr(name))
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(job), name), nil
}

func (p *Process) mark() (err error) {
	if p.job, err = p.openJob(); err != nil {
		return err
	}
	job := windows.Handle(p.job.Fd())
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	// The calls take addresses as numbers, which a stack that moves would leave behind.
	var pinner runtime.Pinner
	pinner.Pin(&limits)
	defer pinner.Unpin()
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	return p.with(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, func(process windows.Handle) error {
		return windows.AssignProcessToJobObject(job, process)
	})
}

// jobMembers may be only some of a great many. Whoever kills them asks again.
func (id Identity) jobMembers() (pids []int) {
	job, err := id.openJob()
	if err != nil {
		return nil
	}
	defer job.Close()
	var list struct {
		assigned, listed uint32
		pids             [1024]uintptr
	}
	var pinner runtime.Pinner
	pinner.Pin(&list)
	defer pinner.Unpin()
	_ = windows.QueryInformationJobObject(windows.Handle(job.Fd()), windows.JobObjectBasicProcessIdList,
		uintptr(unsafe.Pointer(&list)), uint32(unsafe.Sizeof(list)), nil) // a failure lists none
	for _, pid := range list.pids[:list.listed] {
		pids = append(pids, int(pid))
	}
	return pids
}

// family lists the live ones among the process and its descendants.
func (id Identity) family() []Identity {
	family := []Identity{id}
	for _, pid := range id.jobMembers() {
		if member, err := Identify(pid); err == nil && member != id {
			family = append(family, member)
		}
	}
	// The second check ties each to the job, and not an earlier holder of its pid.
	still := id.jobMembers()
	return slices.DeleteFunc(family, func(member Identity) bool {
		return member != id && !slices.Contains(still, member.PID) || !member.Alive()
	})
}
