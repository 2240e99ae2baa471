// Package configwatcher is the actor that notices when rd.toml has changed and then stayed the same for a second.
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

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	// Interval is the time between two polls.
	Interval = 500 * time.Millisecond
	// stablePolls is how many more polls must find the same, so that a save in several steps counts once.
	stablePolls = 2
)

// Watcher is the actor's worker.
type Watcher struct {
	Path     string
	Interval time.Duration
}

// sample is what one poll finds. It differs after any write, even one that leaves the same bytes.
type sample struct {
	content [sha256.Size]byte
	// The stamps also show a file that was replaced and put back between two polls. A request may have read the other.
	file, link string
	problem    string
}

// debouncer counts the polls that have found the same.
type debouncer struct {
	last  sample
	polls int
}

// after takes in a poll, and reports whether the file has just become stable.
func (c *debouncer) after(now sample) bool {
	if now != c.last {
		*c = debouncer{last: now}
		return false
	}
	c.polls++
	return c.polls == stablePolls
}

// Start implements supervisor.Worker.
func (w *Watcher) Start(_ context.Context, self *supervisor.Self) error {
	self.Go(func(ctx context.Context) error {
		var c debouncer
		for {
			if data, seen := w.poll(); c.after(seen) {
				self.SendParent(messages.Edited{Data: data})
			}
			if !actor.Sleep(ctx, w.Interval) {
				return nil
			}
		}
	})
	return nil
}

func (w *Watcher) poll() ([]byte, sample) {
	source, err := config.ReadSource(w.Path)
	return source.Data, sample{sha256.Sum256(source.Data), store.Stamp(w.Path), store.LinkStamp(w.Path), fmt.Sprint(err)}
}

// Receive implements supervisor.Worker.
func (*Watcher) Receive(supervisor.Message) error { return nil }

// Stop implements supervisor.Worker.
func (*Watcher) Stop(context.Context, supervisor.StopReason) error { return nil }
