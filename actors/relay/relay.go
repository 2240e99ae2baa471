// Package relay joins two streams.
package relay

import (
	"io"
	"sync"
)

// End is a stream whose directions can end separately.
type End interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Both copies each way until both directions have ended or one fails, and closes both ends.
func Both(a, b End) {
	closeBoth := func() { a.Close(); b.Close() }
	defer closeBoth()
	pass := func(to, from End) {
		if _, err := io.Copy(to, from); err != nil || to.CloseWrite() != nil {
			closeBoth()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pass(a, b) })
	pass(b, a)
	back.Wait()
}
