// Package udprelay is the actor that carries UDP to and from the guest. SSH forwards only streams,
// so the datagrams travel as frames through a script in one session.
//
// It receives a JobSpec and reports nothing. The sockets and the Flows belong to the ports actor,
// so a crash of it loses only the datagrams in flight.
package udprelay

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/guestscript"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// JobSpec goes from the ports actor to this one.
type JobSpec struct {
	Guest messages.Guest
	Flows *Flows
}

// header begins each frame to and from the script.
type header struct {
	Flow    uint32
	Address [4]byte
	// A Port of 0 ends the flow.
	Port, Length uint16
}

// Spec describes the actor.
func Spec() supervisor.Spec {
	return actor.Spec(messages.UDPRelay, actor.Job(func(a, b JobSpec) bool { return a == b }, run))
}

// run starts nothing in the guest until a UDP port has been opened.
func run(ctx context.Context, _ *supervisor.Self, spec JobSpec) error {
	if _, err := spec.Flows.needed.Await(ctx, func(needed bool) bool { return needed }); err != nil {
		return err
	}
	return guestscript.Run(ctx, spec.Guest, "udp-relay.pl", func(ctx context.Context, pipes io.ReadWriter) error {
		// A write can block on a hung guest, while the read ends with ctx.
		go writeFrames(ctx, pipes, spec)
		if err := readFrames(bufio.NewReader(pipes), spec.Flows); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
}

func writeFrames(ctx context.Context, script io.Writer, spec JobSpec) {
	write := func(h header, data []byte) {
		frame, _ := binary.Append(nil, binary.BigEndian, h) // A header has a fixed size.
		_, _ = script.Write(append(frame, data...))         // A failure also ends readFrames.
	}
	for sweep := time.Tick(flowTimeout / 4); ; {
		select {
		case <-ctx.Done():
			return
		case d := <-spec.Flows.queue:
			if d.guest == spec.Guest {
				write(header{d.flow, d.target.Addr().As4(), d.target.Port(), uint16(len(d.data))}, d.data)
			}
		case <-sweep:
			for _, id := range spec.Flows.removeExpired() {
				write(header{Flow: id}, nil)
			}
		}
	}
}

func readFrames(script io.Reader, flows *Flows) error {
	buffer := make([]byte, maxDatagram)
	for {
		var h header
		if err := binary.Read(script, binary.BigEndian, &h); err != nil {
			return err
		}
		if _, err := io.ReadFull(script, buffer[:h.Length]); err != nil {
			return err
		}
		flows.reply(h.Flow, buffer[:h.Length])
	}
}
