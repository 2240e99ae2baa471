package dockerproxy

import "net"

// peerClosed cannot tell the end of input from a close on Windows. It assumes a close, as net/http does.
func peerClosed(net.Conn) bool { return true }
