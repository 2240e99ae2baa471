//go:build !linux

package lima

import (
	"net"
	"os"

	"example.com/rd/config"
)

func namelessSocket(string) (listener, handle *os.File, err error) {
	return nil, nil, config.ErrPlatform
}

func connectAtOnce(int) (*net.TCPConn, error) { return nil, config.ErrPlatform }
