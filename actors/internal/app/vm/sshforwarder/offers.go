package sshforwarder

import (
	"bytes"
	"context"
	"net"
	"path"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/rd/actors/relay"
	"example.com/rd/config"
)

// guestAgentSocket is behind config.GuestSSHAgent, which systemd keeps open across our connections.
const guestAgentSocket = config.GuestHostSockets + "/agent.sock"

// offerSockets lets the guest reach the host's Docker socket, the SSH agent if that is set, and the kubernetes actor.
func (f *Forwarder) offerSockets(guest *connection) {
	for inGuest, onHost := range map[string]func() string{
		config.GuestDockerProxy: f.Paths.DockerSocket,
		guestAgentSocket:        func() string { socket, _ := f.agent.Get(); return socket },
	} {
		f.self.Go(func(ctx context.Context) error {
			// It fails only with the connection, whose end also closes the listener.
			if listener, err := guest.client.ListenUnix(inGuest); err == nil {
				serve(listener, func() (relay.End, error) {
					conn, err := new(net.Dialer).DialContext(ctx, "unix", onHost())
					end, _ := conn.(relay.End)
					if inGuest == config.GuestDockerProxy {
						end = &dockerStream{End: end}
					}
					return end, err
				})
			}
			return nil
		})
	}
	f.self.Go(func(ctx context.Context) error {
		if listener, err := guest.client.ListenUnix(config.GuestImageService); err == nil {
			handOver(ctx, listener, guest.imageClients)
		}
		return nil
	})
}

func (c *connection) ImageClients() <-chan net.Conn { return c.imageClients }

// handOver drops a client that nobody takes within a minute.
func handOver(ctx context.Context, listener net.Listener, to chan<- net.Conn) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			select {
			case to <- conn:
				return
			case <-ctx.Done():
			case <-time.After(time.Minute):
			}
			conn.Close()
		}()
	}
}

// dockerStream takes the end of a client's input for its going, which SSH reports in the same way.
// Only a client whose connection has been upgraded listens on after that.
type dockerStream struct {
	relay.End
	answered bool
	upgraded atomic.Bool
}

func (s *dockerStream) Read(buffer []byte) (int, error) {
	n, err := s.End.Read(buffer)
	if !s.answered {
		s.answered = true
		s.upgraded.Store(bytes.HasPrefix(buffer[:n], []byte("HTTP/1.1 101")))
	}
	return n, err
}

func (s *dockerStream) CloseWrite() error {
	if s.upgraded.Load() {
		return s.End.CloseWrite()
	}
	return s.Close()
}

func serve(listener net.Listener, dial func() (relay.End, error)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			from, ok := conn.(relay.End)
			if to, err := dial(); ok && err == nil {
				relay.Both(from, to)
			}
		}()
	}
}

// relayOffers lets a shell's client listen in the guest, as `rd docker` does for its logins and its agent.
// When that client has gone, so have its sockets.
func relayOffers(ctx context.Context, user ssh.Conn, requests <-chan *ssh.Request, guest *connection) {
	var sockets []string
	var listeners []net.Listener
	for request := range requests {
		var offer struct{ Path string }
		if request.Type != "streamlocal-forward@openssh.com" || ssh.Unmarshal(request.Payload, &offer) != nil || path.Dir(offer.Path) != config.GuestHostSockets {
			_ = request.Reply(false, nil) // a failure means that the client has gone
			continue
		}
		listener, err := guest.client.ListenUnix(offer.Path)
		if _ = request.Reply(err == nil, nil); err != nil {
			continue
		}
		sockets, listeners = append(sockets, offer.Path), append(listeners, listener)
		go serve(listener, func() (relay.End, error) {
			channel, requests, err := user.OpenChannel("forwarded-streamlocal@openssh.com", ssh.Marshal(struct{ Path, Reserved string }{Path: offer.Path}))
			if err == nil {
				go ssh.DiscardRequests(requests)
			}
			return channel, err
		})
	}
	for _, listener := range listeners {
		listener.Close()
	}
	if len(sockets) > 0 {
		_, _ = guest.Run(ctx, append([]string{"rm", "-f"}, sockets...)...) // at worst they stay until the next boot
	}
}
