//go:build linux || (darwin && cgo)

package lima

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"

	"github.com/lima-vm/lima/v2/pkg/hostagent"
	"github.com/lima-vm/lima/v2/pkg/hostagent/api/server"
	"go.uber.org/zap"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
)

// RunHostagent is the hostagent process. It boots or adopts the guest and returns
// when that has ended. SIGINT powers the guest off; any other death leaves it running.
func (i *Instance) RunHostagent(ctx context.Context, log *zap.Logger) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	theDriver.instance, theDriver.interrupts, theDriver.log = i, interrupts, log

	agent, err := hostagent.New(ctx, paths.LimaInstanceName, io.Discard, interrupts)
	if err != nil {
		return err
	}
	if err := store.Remove(i.paths.HostagentSocket()); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", i.paths.HostagentSocket())
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	server.AddRoutes(routes, &server.Backend{Agent: agent})
	api := &http.Server{Handler: routes, ReadHeaderTimeout: commandTimeout}
	defer api.Close()
	go api.Serve(listener) //nolint:errcheck // the daemon notices an API that does not answer

	if err := agent.Run(ctx); !errors.Is(err, errInterrupted) {
		return err
	}
	return nil
}
