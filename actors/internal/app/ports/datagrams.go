package ports

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"example.com/rd/actors/internal/lib/helper"
	"example.com/rd/actors/internal/lib/latest"
	"example.com/rd/messages"
)

const (
	// Past these two limits a datagram is dropped, as a network would.
	maxFlows  = 4096
	maxQueued = 512
	// flowLife is how long a silent client can still be answered.
	flowLife = time.Minute
)

// header begins each frame to and from the guest's udp-relay.pl.
type header struct {
	Flow uint32
	// Port 0 ends a flow.
	Address      [4]byte
	Port, Length uint16
}

type frame struct {
	header
	data []byte
	// guest is the one in which the address means something.
	guest messages.Guest
}

// flow is one client's talk with one server.
type flow struct {
	socket         *net.UDPConn
	client, target netip.AddrPort
}

type flowState struct {
	flow
	lastUsed time.Time
}

// datagrams carries UDP over one session, as SSH has no other way.
type datagrams struct {
	leadsTo *latest.Value[destinations]
	queue   chan frame
	needed  chan struct{}
	need    func()

	mu      sync.Mutex
	numbers map[flow]uint32
	flows   map[uint32]*flowState
	last    uint32
}

func newDatagrams(leadsTo *latest.Value[destinations]) *datagrams {
	d := &datagrams{
		leadsTo: leadsTo, queue: make(chan frame, maxQueued), needed: make(chan struct{}),
		numbers: map[flow]uint32{}, flows: map[uint32]*flowState{},
	}
	d.need = sync.OnceFunc(func() { close(d.needed) })
	return d
}

// receive queues what clients send to a port, until that closes.
func (d *datagrams) receive(e endpoint, socket *net.UDPConn) {
	d.need()
	buffer := make([]byte, 1<<16)
	for {
		n, client, err := socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		all, _ := d.leadsTo.Get()
		to := all[e]
		if err != nil || to.guest == nil {
			continue
		}
		if number, room := d.number(flow{socket, client, to.target}); room {
			select {
			case d.queue <- frame{header{number, to.target.Addr().As4(), to.target.Port(), uint16(n)}, append([]byte(nil), buffer[:n]...), to.guest}:
			default:
			}
		}
	}
}

func (d *datagrams) number(f flow) (number uint32, room bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	number, known := d.numbers[f]
	if !known {
		if len(d.flows) == maxFlows {
			return 0, false
		}
		d.last++
		number, d.numbers[f], d.flows[d.last] = d.last, d.last, &flowState{flow: f}
	}
	d.flows[number].lastUsed = time.Now()
	return number, true
}

// run starts nothing in the guest until a UDP port has been opened.
func (d *datagrams) run(ctx context.Context, guest messages.Guest) {
	select {
	case <-ctx.Done():
		return
	case <-d.needed:
	}
	helper.Keep(ctx, guest, "udp-relay.pl", func(_ context.Context, pipes io.ReadWriter) {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			d.answer(bufio.NewReader(pipes))
		}()
		sweep := time.NewTicker(flowLife / 4)
		defer sweep.Stop()
		for {
			select {
			case <-ended:
				return
			case f := <-d.queue:
				if f.guest == guest {
					f.send(pipes)
				}
			case <-sweep.C:
				for _, number := range d.expired() {
					frame{header: header{Flow: number}}.send(pipes)
				}
			}
		}
	})
}

func (f frame) send(relay io.Writer) {
	head, _ := binary.Append(nil, binary.BigEndian, f.header) // its size is fixed
	_, _ = relay.Write(append(head, f.data...))               // the reader sees a failure too
}

func (d *datagrams) answer(relay io.Reader) {
	buffer := make([]byte, 1<<16)
	for {
		var h header
		if binary.Read(relay, binary.BigEndian, &h) != nil {
			return
		}
		if _, err := io.ReadFull(relay, buffer[:h.Length]); err != nil {
			return
		}
		d.mu.Lock()
		f := d.flows[h.Flow]
		if f != nil {
			f.lastUsed = time.Now()
		}
		d.mu.Unlock()
		if f != nil {
			_, _ = f.socket.WriteToUDPAddrPort(buffer[:h.Length], f.client) // a datagram may be lost
		}
	}
}

func (d *datagrams) expired() (numbers []uint32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for number, f := range d.flows {
		if time.Since(f.lastUsed) > flowLife {
			delete(d.flows, number)
			delete(d.numbers, f.flow)
			numbers = append(numbers, number)
		}
	}
	return numbers
}
