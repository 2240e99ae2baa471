// Package record keeps the identity of a process on disk, so that it can be ended after its parent has died.
package record

import (
	"example.com/rd/config/store"
	"example.com/rd/supervisor/process"
)

// At is for process.Command's Record.
func At(path string) func(process.Identity) error {
	return func(id process.Identity) error { return store.Write(path, id) }
}

// Kill ends the recorded process and its descendants, if any are left, and drops the record.
func Kill(path string) error {
	id, err := store.ReadOrZero[process.Identity](path)
	if err != nil {
		return err
	}
	if err := id.Kill(); err != nil {
		return err
	}
	return store.Remove(path)
}
