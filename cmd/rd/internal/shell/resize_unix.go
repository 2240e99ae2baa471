//go:build unix

package shell

import (
	"os"
	"syscall"
)

var resized = []os.Signal{syscall.SIGWINCH}
