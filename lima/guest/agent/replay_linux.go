package agent

import (
	"path"
	"runtime"

	"golang.org/x/sys/unix"

	"example.com/rd/lima/guest/protocol"
)

// replay makes the call that gives watchers an event. The file server does not pass it on to the host's files.
func replay(mount string, event protocol.FileEvent) error {
	folder, name, err := openParent(mount, event.Path)
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	placeholder, removeFlags := protocol.ReplayOnFile, 0
	if event.Folder {
		placeholder, removeFlags = protocol.ReplayOnFolder, unix.AT_REMOVEDIR
	}
	setTimes := func(access int64) error {
		times := []unix.Timespec{{Nsec: access}, {Nsec: unix.UTIME_NOW}}
		return asGroup(protocol.ReplayChange, func() error { return unix.UtimesNanoAt(folder, name, times, unix.AT_SYMLINK_NOFOLLOW) })
	}

	var info unix.Stat_t
	if event.Folder && event.Known {
		// This brings the real folder back in place of a placeholder. Until then getcwd fails in it.
		defer unix.Fstatat(folder, name, &info, unix.AT_SYMLINK_NOFOLLOW) //nolint:errcheck // There may be none.
	}
	switch event.Kind {
	case protocol.Created:
		return asGroup(protocol.ReplayCreate, func() error {
			if event.Folder {
				return unix.Mkdirat(folder, name, 0)
			}
			return unix.Mknodat(folder, name, unix.S_IFREG, 0)
		})
	case protocol.Removed:
		return asGroup(placeholder, func() error { return unix.Unlinkat(folder, name, removeFlags) })
	case protocol.Moved:
		oldFolder, oldName, err := openParent(mount, event.From)
		if err != nil {
			event.Kind = protocol.Created
			return replay(mount, event)
		}
		defer unix.Close(oldFolder)
		return asGroup(placeholder, func() error { return unix.Renameat(oldFolder, oldName, folder, name) })
	case protocol.Modified:
		// The kernel reports a change of this one time as a write, and a change of both as one of attributes.
		return setTimes(unix.UTIME_OMIT)
	case protocol.AttributesChanged:
		return setTimes(unix.UTIME_NOW)
	case protocol.ClosedAfterWriting:
		// A program gets no such event, as nobody can run it while it is open for writing.
		if err := unix.Fstatat(folder, name, &info, unix.AT_SYMLINK_NOFOLLOW); err != nil || info.Mode&(unix.S_IFMT|0o111) != unix.S_IFREG {
			return err
		}
		return asGroup(protocol.ReplayChange, func() error {
			file, err := unix.Openat(folder, name, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
			if err != nil {
				return err
			}
			return unix.Close(file)
		})
	}
	return nil
}

// openParent never leaves the mount, because anywhere else the calls would be real.
func openParent(mount string, file []byte) (folder int, name string, err error) {
	root, err := unix.Open(mount, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, "", err
	}
	defer unix.Close(root)
	parent, name := path.Split(string(file))
	folder, err = unix.Openat2(root, parent, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	return folder, name, err
}

// asGroup makes a call with another group. It makes none if the group did not change, as the call would then be real.
func asGroup(group int, call func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// setfsgid reports no failure, but returns the group that was set before.
	previous, _ := unix.SetfsgidRetGid(group)
	defer unix.Setfsgid(previous) //nolint:errcheck // It reports none.
	if now, _ := unix.SetfsgidRetGid(group); now != group {
		return unix.EPERM
	}
	return call()
}
