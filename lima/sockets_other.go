//go:build !linux

package lima

import (
	"errors"
	"net"
	"os"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
	"example.com/rd/supervisor/process"
)

func (c channel) address(paths paths.Paths, _ process.Identity) string {
	return paths.QEMUSocket(int(c))
}

// listen keeps the socket's name, as there is no /proc to reach it through. The handle only fills its number.
func (c channel) listen(paths paths.Paths) (listener, handle *os.File, err error) {
	name := paths.QEMUSocket(int(c))
	if err := store.Remove(name); err != nil {
		return nil, nil, err
	}
	named, err := net.ListenUnix("unix", &net.UnixAddr{Name: name, Net: "unix"})
	if err != nil {
		return nil, nil, err
	}
	named.SetUnlinkOnClose(false)
	defer named.Close()
	if listener, err = named.File(); err != nil {
		return nil, nil, err
	}
	if handle, err = os.Open(os.DevNull); err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, handle, nil
}

// connectAtOnce refuses, so that published ports go through SSH.
func connectAtOnce(int) (*net.TCPConn, error) { return nil, errors.ErrUnsupported }
