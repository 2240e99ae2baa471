// Package configwatcher is the actor that notices when rd.toml has changed and gone quiet.
//
// It receives nothing and reports each such state of the file as an Edited, the one
// that it finds at its start included. So a crash of it delays an edit, and loses none.
//
// It reads the file by its path at intervals. Notifications would miss a link that is
// pointed elsewhere, a folder that is replaced, and a write to a network filesystem.
package configwatcher

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// Interval is the time between two looks.
	Interval = 500 * time.Millisecond
	// quietLooks is how many more looks must find the same, so that a save in several steps counts once.
	quietLooks = 2
)

// Watcher is the actor's worker.
type Watcher struct {
	Path     string
	Interval time.Duration
}

// sighting differs after any write, even one that leaves the same bytes.
type sighting struct {
	content [sha256.Size]byte
	// The stamps also show a file that was replaced and put back between two looks. A request may have read the other.
	file, link string
	problem    string
}

// calm counts the looks that have found the same.
type calm struct {
	last  sighting
	looks int
}

// after takes in a look, and reports whether the file has just become quiet.
func (c *calm) after(now sighting) bool {
	if now != c.last {
		*c = calm{last: now}
		return false
	}
	c.looks++
	return c.looks == quietLooks
}

// Start implements supervisor.Worker.
func (w *Watcher) Start(_ context.Context, self *supervisor.Self) error {
	self.Go(func(ctx context.Context) error {
		var c calm
		for {
			if data, seen := w.look(); c.after(seen) {
				self.SendParent(messages.Edited{Data: data})
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(w.Interval):
			}
		}
	})
	return nil
}

func (w *Watcher) look() ([]byte, sighting) {
	source, err := config.ReadSource(w.Path)
	return source.Data, sighting{sha256.Sum256(source.Data), store.Stamp(w.Path), store.LinkStamp(w.Path), fmt.Sprint(err)}
}

// Receive implements supervisor.Worker.
func (*Watcher) Receive(supervisor.Message) error { return nil }

// Stop implements supervisor.Worker.
func (*Watcher) Stop(context.Context, supervisor.StopReason) error { return nil }
