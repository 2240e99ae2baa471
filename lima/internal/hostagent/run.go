//go:build linux || (darwin && cgo)

package hostagent

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/lima-vm/lima/v2/pkg/hostagent"
	"github.com/lima-vm/lima/v2/pkg/hostagent/api/server"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
)

// Run runs Lima's hostagent and its API in this process, until the driver returns. The hostagent stops on a signal from signals.
func Run(ctx context.Context, dirs paths.Paths, signals chan os.Signal) error {
	agent, err := hostagent.New(ctx, paths.LimaInstanceName, io.Discard, signals)
	if err != nil {
		return err
	}
	if err := store.Remove(dirs.HostagentSocket()); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", dirs.HostagentSocket())
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	server.AddRoutes(routes, &server.Backend{Agent: agent})
	api := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	defer api.Close()
	go api.Serve(listener) //nolint:errcheck // the daemon notices an API that does not answer

	return agent.Run(ctx)
}
