// Command client drives the daemon whose socket it is given. It uses only what the first release offers.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"example.com/rd/messages/control"
)

func main() {
	ctx, client := context.Background(), control.NewClient(os.Args[1])

	accepted, err := client.Stop(ctx)
	check(err)
	var status control.Status
	await(func() bool {
		status, err = client.Status(ctx)
		check(err)
		settled := status.Condition(control.Settled)
		return settled.Status == control.True && settled.ObservedGeneration >= accepted.Generation
	})
	fmt.Println("desired:", status.Desired)

	if refusal, ok := errors.AsType[*control.Error](client.KillActor(ctx, "no/such/actor")); ok {
		fmt.Println("unknown actor:", refusal.Code)
	}

	check(client.KillActor(ctx, "app/engine"))
	var engine control.Node
	await(func() bool {
		tree, err := client.Tree(ctx)
		check(err)
		engine, _ = tree.Find("app/engine")
		return engine.Restarts > 0 && engine.State == control.ActorRunning
	})
	fmt.Println("restarts after a kill:", engine.Restarts)

	check(client.StopDaemon(ctx))
	await(func() bool {
		_, err := client.Runtime(ctx)
		return errors.Is(err, control.ErrUnreachable)
	})
	fmt.Println("the daemon has stopped")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// await has no deadline, because the test kills a program that takes too long.
func await(done func() bool) {
	for !done() {
		time.Sleep(20 * time.Millisecond)
	}
}
