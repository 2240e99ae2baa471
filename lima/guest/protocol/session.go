package protocol

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// A frame is the payload's length, the payload, and the session's id. The id comes last, so that it proves the frame whole.
const (
	lengthSize, idSize = 4, 8
	// maxFrame is the most that Linux writes to a port in one call.
	maxFrame   = 32 << 10
	maxPayload = maxFrame - lengthSize - idSize
)

// ErrSessionEnded reports that this end has closed the session, or that the other end has left it.
var ErrSessionEnded = errors.New("the session has ended")

// sessionID has no zero byte, so padding can never complete it.
type sessionID [idSize]byte

// Port is one end of a serial port, which carries one session after another.
type Port struct {
	reading, writing sync.Mutex
	in               *bufio.Reader
	out              io.Writer
	frame            []byte
	announced        bool
}

// NewPort returns a Port that reads and writes a device.
func NewPort(device io.ReadWriter) *Port {
	return &Port{in: bufio.NewReaderSize(device, 4*maxFrame), out: device}
}

// Session is a stream between one process on the host and one in the guest.
// It is safe for concurrent use, and the bytes of two writes never mix.
type Session struct {
	port  *Port
	id    sessionID
	ended atomic.Bool
	// device is nil in the guest, where it outlasts the session.
	device io.Closer
	// unread is what is left of a frame that has been checked. It lies in the port's buffer.
	unread []byte
}

func (s *Session) Read(buffer []byte) (int, error) {
	s.port.reading.Lock()
	defer s.port.reading.Unlock()
	if s.ended.Load() {
		return 0, ErrSessionEnded
	}
	if len(s.unread) == 0 {
		if err := s.readFrame(); err != nil {
			s.ended.Store(true)
			return 0, err
		}
	}
	n := copy(buffer, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// readFrame consumes nothing unless it succeeds, as the next session's greeting may be among the bytes.
func (s *Session) readFrame() error {
	in := s.port.in
	header, err := in.Peek(lengthSize)
	if err != nil {
		return err
	}
	length := binary.LittleEndian.Uint32(header)
	if length == 0 || length > maxPayload {
		return ErrSessionEnded
	}
	frame, err := in.Peek(lengthSize + int(length) + idSize)
	if err != nil {
		return err
	}
	if sessionID(frame[lengthSize+length:]) != s.id {
		return ErrSessionEnded
	}
	s.unread = frame[lengthSize:][:length]
	_, err = in.Discard(len(frame))
	return err
}

func (s *Session) Write(data []byte) (written int, err error) {
	p := s.port
	p.writing.Lock()
	defer p.writing.Unlock()
	for payload := range slices.Chunk(data, maxPayload) {
		if s.ended.Load() {
			return written, ErrSessionEnded
		}
		p.frame = binary.LittleEndian.AppendUint32(p.frame[:0], uint32(len(payload)))
		p.frame = append(append(p.frame, payload...), s.id[:]...)
		if _, err := p.out.Write(p.frame); err != nil {
			s.ended.Store(true)
			return written, err
		}
		written += len(payload)
	}
	return written, nil
}

// Close makes later calls fail. On the host it closes the device. In the guest it interrupts
// no call that waits for the device, and the host learns of it at the next Accept.
func (s *Session) Close() error {
	if s.ended.Store(true); s.device != nil {
		return s.device.Close()
	}
	return nil
}
