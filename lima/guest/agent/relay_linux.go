package agent

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/rd/lima/guest/protocol"
)

const shareMountFlags = unix.MS_NOSUID | unix.MS_NODEV

// MountShares mounts the filesystem that has a folder for each share, and returns its FUSE device.
// The mount works for as long as any process keeps that open, and its users wait while no relay runs.
func MountShares(folder string) (*os.File, error) {
	// os.OpenFile would make the device non-blocking.
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("opening /dev/fuse: %w", err)
	}
	device := os.NewFile(uintptr(fd), "/dev/fuse")
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,max_read=%d", fd, protocol.MaxData)
	if err := unix.Mount("rd-share", folder, "fuse.rd", shareMountFlags, options); err != nil {
		device.Close()
		return nil, fmt.Errorf("mounting the shares at %s: %w", folder, err)
	}
	return device, nil
}

// RelayShares passes the kernel's requests to the host's file server, and the replies back, until the device or the port fails.
// It keeps no state, so a successor can go on with the same device. The command must call ApplyChanges.
func RelayShares(device *os.File, port *protocol.Port, command func() *exec.Cmd) error {
	r := &relay{device: int(device.Fd()), notifier: notifier{command: command, device: device}}
	r.connected = sync.NewCond(&r.mu)
	failed := make(chan error, 2)
	go func() { failed <- r.sendRequests() }()
	go func() { failed <- r.acceptSessions(port) }()
	return <-failed
}

type relay struct {
	// device is written without an os.File, whose lock would make a reply wait for another.
	device   int
	notifier notifier

	mu        sync.Mutex
	connected *sync.Cond
	session   *protocol.Session
}

func (r *relay) setSession(session *protocol.Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session = session
	r.connected.Broadcast()
}

func (r *relay) awaitSession() *protocol.Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.session == nil {
		r.connected.Wait()
	}
	return r.session
}

// sendRequests leaves requests with the kernel while the host is away, as their callers can be killed only there.
func (r *relay) sendRequests() error {
	for buffer := make([]byte, protocol.MaxRequest); ; {
		n, err := unix.Read(r.device, buffer)
		switch {
		case err == nil:
			_, _ = r.awaitSession().Write(buffer[:n]) // The next session gets it again.
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT):
			return fmt.Errorf("reading the FUSE device: %w", err)
		}
	}
}

func (r *relay) acceptSessions(port *protocol.Port) error {
	for {
		session, err := port.Accept()
		if err != nil {
			return err
		}
		// In this order, a request is either sent on this session or sent again.
		r.setSession(session)
		r.resendUnanswered()
		ctx, end := context.WithCancel(context.Background())
		go func() {
			defer end()
			r.receive(ctx, session, end)
		}()
		<-ctx.Done()
		session.Close()
		r.setSession(nil)
	}
}

// resendUnanswered makes the kernel queue again each request that was read and got no reply. That takes Linux 6.9.
func (r *relay) resendUnanswered() {
	const notifyResend, size = 7, 16
	notification := make([]byte, size)
	binary.LittleEndian.PutUint32(notification, size)
	binary.LittleEndian.PutUint32(notification[4:], notifyResend)
	_, _ = unix.Write(r.device, notification) // Some kernels refuse it until their first request is answered.
}

func (r *relay) receive(ctx context.Context, session *protocol.Session, end context.CancelFunc) {
	for buffer := make([]byte, protocol.MaxRequest); ; {
		message, code, err := protocol.ReadMessage(session, buffer, protocol.MaxReply)
		if err != nil {
			return
		}
		if code != protocol.ChangesCode {
			_, _ = unix.Write(r.device, message) // The kernel refuses a reply that nobody waits for any more.
			continue
		}
		go func(changes []byte) {
			// After a failure, the host starts its next session by invalidating everything.
			if err := r.notifier.apply(ctx, changes); err != nil {
				end()
			} else if _, err := session.Write(protocol.Applied()); err != nil {
				end()
			}
		}(append([]byte(nil), message...))
	}
}
