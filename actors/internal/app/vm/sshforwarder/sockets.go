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

// forwardSockets lets the guest reach the host's Docker socket, the SSH agent if that is set, and the kubernetes actor.
func (w *worker) forwardSockets(guest *connection) {
	listen := func(socket string, serve func(context.Context, net.Listener)) {
		w.self.Go(func(ctx context.Context) error {
			// This fails only with the connection, whose end also closes the listener.
			if listener, err := guest.client.ListenUnix(socket); err == nil {
				serve(ctx, listener)
			}
			return nil
		})
	}
	listen(config.GuestDockerProxy, func(_ context.Context, listener net.Listener) {
		relay.Forward(listener, func() (relay.End, error) {
			docker, err := relay.DialUnix(w.paths.DockerSocket())
			return &dockerStream{End: docker}, err
		})
	})
	listen(guestAgentSocket, func(_ context.Context, listener net.Listener) {
		relay.Forward(listener, func() (relay.End, error) {
			socket, _ := w.agentSocket.Get()
			return relay.DialUnix(socket)
		})
	})
	listen(config.GuestImageService, func(ctx context.Context, listener net.Listener) {
		relay.Accept(listener, func(conn net.Conn) {
			select {
			case guest.imageClients <- conn:
				return
			case <-ctx.Done():
			case <-time.After(time.Minute): // No actor serves images.
			}
			conn.Close()
		})
	})
}

// dockerStream closes when its client's input ends, because SSH reports a client that has
// gone in the same way. Only a client whose connection was upgraded goes on reading after that.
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

// forwardShellSockets lets a shell's client listen in the guest, as `rd docker` does
// for its logins and its SSH agent. It removes those sockets when the client has gone.
func forwardShellSockets(ctx context.Context, user ssh.Conn, requests <-chan *ssh.Request, guest *connection) {
	var sockets []string
	var listeners []net.Listener
	for request := range requests {
		var socket struct{ Path string }
		if request.Type != "streamlocal-forward@openssh.com" || ssh.Unmarshal(request.Payload, &socket) != nil || path.Dir(socket.Path) != config.GuestHostSockets {
			_ = request.Reply(false, nil) // A failure means that the client has gone.
			continue
		}
		listener, err := guest.client.ListenUnix(socket.Path)
		if _ = request.Reply(err == nil, nil); err != nil {
			continue
		}
		sockets, listeners = append(sockets, socket.Path), append(listeners, listener)
		go relay.Forward(listener, func() (relay.End, error) {
			channel, requests, err := user.OpenChannel("forwarded-streamlocal@openssh.com", ssh.Marshal(struct{ Path, Reserved string }{Path: socket.Path}))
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
		_, _ = guest.Run(ctx, append([]string{"rm", "-f"}, sockets...)...) // At worst they stay until the next boot.
	}
}
