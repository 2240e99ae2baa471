// Package record keeps the identity of a process on disk, so that it can be ended after its parent has died.
//
// It is rd's own wiring and may change in any release.
package record

import (
	"path/filepath"

	"example.com/rd/config/store"
	"example.com/rd/supervisor/process"
)

// Owned is a process, with the folder whose owner started it.
type Owned struct {
	Process process.Identity `json:"process"`
	// Folder keeps a copy of an instance from taking the original's processes for its own.
	Folder string `json:"folder"`
}

// Own is for a record that will be written at path.
func Own(path string, id process.Identity) Owned { return Owned{Process: id, Folder: folderOf(path)} }

// From returns the process of a record that was read at path, or none if it was written elsewhere.
func (o Owned) From(path string) process.Identity {
	if o.Folder != folderOf(path) {
		return process.Identity{}
	}
	return o.Process
}

func folderOf(path string) string { return store.FolderID(filepath.Dir(path)) }

// At is for process.Command's Record.
func At(path string) func(process.Identity) error {
	return func(id process.Identity) error { return store.Write(path, Own(path, id)) }
}

// Read returns the recorded process, which may have gone, or none.
func Read(path string) (process.Identity, error) {
	owned, err := store.ReadOrZero[Owned](path)
	return owned.From(path), err
}

// Kill ends the recorded process and its descendants, if any are left, and drops the record.
func Kill(path string) error {
	id, err := Read(path)
	if err != nil {
		return err
	}
	if err := id.Kill(); err != nil {
		return err
	}
	return store.Remove(path)
}
