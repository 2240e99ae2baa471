package qemu

import (
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"example.com/rd/config/paths"
)

func (m machine) address(s socket) string {
	return fmt.Sprintf("/proc/%d/fd/%d", m.process.PID, s.listenerFD()+1)
}

// listen leaves no name on disk, because QEMU could not recreate one that was deleted, and rd would lose
// the guest. QEMU holds a handle on the unlinked file instead, and clients connect through /proc.
func (socket) listen(dirs paths.Paths) (listener, handle *os.File, err error) {
	named, err := listenUnix(dirs, dirs.NewSocket())
	if err != nil {
		return nil, nil, err
	}
	defer named.Close()
	listener, listenerErr := named.File()
	handle, handleErr := os.OpenFile(dirs.NewSocket(), unix.O_PATH, 0)
	if err := errors.Join(listenerErr, handleErr); err != nil {
		listener.Close()
		handle.Close()
		return nil, nil, err
	}
	return listener, handle, nil
}

// connectAtOnce fails at once on a full backlog, where the kernel would try again only after a second.
// A Dialer's timeout could also drop a connection that has been made, which the server would see.
func connectAtOnce(port int) (*net.TCPConn, error) {
	const milliseconds = 2
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "host forward")
	defer file.Close()
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, err
	}
	if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, milliseconds); ready < 1 {
		return nil, unix.EINPROGRESS
	}
	if _, err := unix.Getpeername(fd); err != nil {
		return nil, err
	}
	conn, err := net.FileConn(file)
	tcp, _ := conn.(*net.TCPConn)
	return tcp, err
}
