package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"example.com/rd/lima/guest/protocol"
)

// OpenPort opens the virtio-serial port of a name.
func OpenPort(name string) (*protocol.Port, error) {
	nameFiles, _ := filepath.Glob("/sys/class/virtio-ports/*/name") // The pattern is valid.
	for _, nameFile := range nameFiles {
		if text, _ := os.ReadFile(nameFile); string(text) != name+"\n" {
			continue
		}
		// os.OpenFile would make the device non-blocking, which costs two more calls for each message.
		path := "/dev/" + filepath.Base(filepath.Dir(nameFile))
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, fmt.Errorf("opening the port %s: %w", name, err)
		}
		return protocol.NewPort(serialPort{os.NewFile(uintptr(fd), path)}), nil
	}
	return nil, fmt.Errorf("the guest has no port %s", name)
}

type serialPort struct{ *os.File }

// Read waits for the next host. While there is none, the device gives end-of-file at once.
func (p serialPort) Read(buffer []byte) (int, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if n, err := p.File.Read(buffer); !errors.Is(err, io.EOF) {
			return n, err
		}
	}
}
