package dockerproxy

import "net"

// hungUp cannot tell the end of input from a close, and so does as net/http would.
func hungUp(net.Conn) bool { return true }
