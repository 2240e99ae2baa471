package lima

import (
	"fmt"
	"os"

	"example.com/rd/supervisor/process"
)

// channel is a socket that QEMU serves. It has no name on disk, since QEMU could
// not make it again if that were deleted, and the guest would be lost with it.
// QEMU holds a handle on the nameless file instead, and clients go through /proc.
// A later rd adopts this one's QEMU, so the numbering is fixed.
type channel int

const (
	// commandChannel is QMP for brief use. Each socket serves one client at a time.
	commandChannel channel = iota
	// watchChannel is the QMP socket that the daemon keeps open.
	watchChannel
	// leaseChannel is the connection by which the guest knows that it is supervised.
	leaseChannel
	// powerChannel leads to power.pl in the guest.
	powerChannel
	channelCount
)

func (c channel) listenerFD() int { return process.FirstFileFD + 2*int(c) }

func (c channel) chardev(id string) string {
	return fmt.Sprintf("socket,id=%s,server=on,wait=off,fd=%d", id, c.listenerFD())
}

func (c channel) of(qemu process.Identity) string {
	return fmt.Sprintf("/proc/%d/fd/%d", qemu.PID, c.listenerFD()+1)
}

// firstOtherFD is the number of the first of a command's own Files.
const firstOtherFD = process.FirstFileFD + 2*int(channelCount)

// startQEMU starts a QEMU that has every channel's listener and handle.
func (i *Instance) startQEMU(command process.Command) (*process.Process, error) {
	if err := i.paths.MakePrivate(i.paths.Sockets); err != nil {
		return nil, err
	}
	var files []*os.File
	for range channelCount {
		listener, handle, err := namelessSocket(i.paths.NewSocket())
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		defer handle.Close()
		files = append(files, listener, handle)
	}
	command.Files = append(files, command.Files...)
	return process.Start(command)
}
