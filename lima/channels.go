package lima

import (
	"fmt"
	"os"

	"example.com/rd/supervisor/process"
)

// channel is a socket that QEMU serves. A later rd adopts this one's QEMU, so the numbering is fixed.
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

func (c channel) of(m Machine) string { return c.address(m.paths, m.QEMU) }

// firstOtherFD is the number of the first of a command's own Files.
const firstOtherFD = process.FirstFileFD + 2*int(channelCount)

// startQEMU starts a QEMU that has every channel's listener and handle.
func (i *Instance) startQEMU(command process.Command) (*process.Process, error) {
	if err := i.paths.MakePrivate(i.paths.Sockets); err != nil {
		return nil, err
	}
	var files []*os.File
	for c := range channelCount {
		listener, handle, err := c.listen(i.paths)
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
