//go:build unix

package dockerproxy

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

func peerClosed(conn net.Conn) bool {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return true
	}
	// macOS reports POLLHUP only along with an event that was asked for.
	polled := []unix.PollFd{{Events: unix.POLLOUT}}
	err = raw.Control(func(fd uintptr) {
		polled[0].Fd = int32(fd)
		_, _ = unix.Poll(polled, 0)
	})
	return err != nil || polled[0].Revents&unix.POLLHUP != 0
}
