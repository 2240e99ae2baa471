// Package dockerproxy is the actor that owns the Docker socket on the host.
//
// It receives a ProxySpec and reports nothing. While the guest is away it holds
// clients instead of refusing them. It refuses a container whose folders or ports the
// host cannot give, and answers a start once its ports are open. A crash of it ends
// the requests in flight.
package dockerproxy

import (
	"context"
	"net/http"

	"go.uber.org/zap"

	"example.com/rd/actors/internal/lib/activity"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/actors/internal/lib/socket"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Proxy is the actor's worker.
type Proxy struct {
	Paths    paths.Paths
	Log      *zap.Logger
	Activity *activity.Gate

	spec latest.Value[messages.ProxySpec]
}

// Start implements supervisor.Worker.
func (p *Proxy) Start(ctx context.Context, self *supervisor.Self) error {
	listener, err := socket.Listen(self, p.Paths, p.Paths.DockerSocket())
	if err != nil {
		return err
	}
	h := newHandler(ctx, p.Paths, &p.spec, p.Activity, p.Log)
	// No timeouts: a build or an attached terminal may be silent for hours.
	server := &http.Server{Handler: h, ConnContext: rememberConn, ErrorLog: zap.NewStdLog(p.Log)}
	self.Go(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { server.Close() })()
		return server.Serve(listener)
	})
	return nil
}

// Receive implements supervisor.Worker.
func (p *Proxy) Receive(msg supervisor.Message) error {
	if spec, ok := msg.(messages.ProxySpec); ok {
		p.spec.Set(spec)
	}
	return nil
}

// Stop implements supervisor.Worker.
func (*Proxy) Stop(context.Context, supervisor.StopReason) error { return nil }
