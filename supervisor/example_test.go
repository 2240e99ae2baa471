package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"example.com/rd/supervisor"
)

// cache is a worker that crashes on a message that it does not know.
type cache struct{}

func (cache) Start(context.Context, *supervisor.Self) error { return nil }

func (cache) Receive(supervisor.Message) error { return errors.New("corrupt entry") }

func (cache) Stop(context.Context, supervisor.StopReason) error { return nil }

// The server depends on the cache, so under rest_for_one it restarts with it.
func Example() {
	ctx := context.Background()
	serverStarts := make(chan struct{}, 2)
	tree, err := supervisor.Start(ctx, supervisor.Spec{
		Name:     "root",
		Strategy: supervisor.RestForOne,
		Children: []supervisor.Spec{
			{Name: "cache", New: func() supervisor.Worker { return cache{} }},
			{Name: "server", New: supervisor.Task(func(ctx context.Context) error {
				<-ctx.Done()
				return nil
			})},
		},
	}, supervisor.Options{OnEvent: func(event supervisor.Event) {
		switch {
		case event.Path == "":
		case event.Kind == supervisor.Started:
			fmt.Println(event.Path, "started")
			if event.Path == "server" {
				serverStarts <- struct{}{}
			}
		case event.Kind == supervisor.Crashed:
			fmt.Println(event.Path, "crashed:", event.Err)
		case event.Kind == supervisor.Stopped:
			fmt.Println(event.Path, "stopped for", event.Reason)
		}
	}})
	if err != nil {
		log.Fatal(err)
	}

	if err := tree.Send("cache", "anything"); err != nil {
		log.Fatal(err)
	}
	<-serverStarts
	<-serverStarts
	if err := tree.Stop(ctx, supervisor.ReasonShutdown); err != nil {
		log.Fatal(err)
	}

	// Output:
	// cache started
	// server started
	// cache crashed: corrupt entry
	// server stopped for restart
	// cache stopped for restart
	// cache started
	// server started
	// server stopped for shutdown
	// cache stopped for shutdown
}
