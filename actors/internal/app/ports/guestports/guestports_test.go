package guestports

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

const listeners = `udp UNCONN 0 0 192.168.5.15:53 0.0.0.0:* users:(("dnsmasq",pid=1,fd=4))
udp UNCONN 0 0 0.0.0.0:40000 0.0.0.0:* users:(("dnsmasq",pid=1,fd=9))
udp UNCONN 0 0 0.0.0.0:514 0.0.0.0:* users:(("syslog",pid=2,fd=9))
tcp LISTEN 0 128 0.0.0.0:22 0.0.0.0:* users:(("sshd",pid=3,fd=6))
tcp LISTEN 0 4096 [::]:8080 [::]:* users:(("docker-proxy",pid=4,fd=4))
tcp LISTEN 0 9 *:3000 *:* users:(("my server",pid=5,fd=3))
tcp LISTEN 0 9 127.0.0.1%lo:3001 0.0.0.0:* users:(("node",pid=5,fd=3))
tcp LISTEN 0 9 [::1]:5173 [::]:* users:(("node",pid=5,fd=3))
udp UNCONN 0 0 0.0.0.0:51820 0.0.0.0:* users:(("sleep",pid=6,fd=3))
tcp LISTEN 0 9 172.17.0.1:3002 0.0.0.0:* users:(("node",pid=5,fd=3))`

func TestOnlyTheUsersServersAreForwarded(t *testing.T) {
	var found []string
	for _, route := range parseRoutes(strings.Split(listeners, "\n")) {
		address := "default"
		if route.Address.IsValid() {
			address = route.Address.String()
		}
		found = append(found, fmt.Sprintf("%s %s:%d %s", route.Protocol, address, route.Port, route.Target))
	}
	assert.DeepEqual(t, found, []string{
		"udp default:514 192.168.5.15:514", "tcp default:3000 192.168.5.15:3000", "tcp 127.0.0.1:3001 127.0.0.1:3001",
		"tcp 127.0.0.1:5173 [::1]:5173", "udp default:51820 192.168.5.15:51820",
	})
}
