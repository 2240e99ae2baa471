// Package procrecord keeps the identity of a process on disk, so that it can be ended after its parent has died.
// The type P is always process.Identity, which config may not import.
//
// It is rd's own wiring and may change in any release.
package procrecord

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"example.com/rd/config/store"
)

// Process identifies a process. Its zero value identifies none, and killing that does nothing.
type Process interface{ Kill() error }

// Record is a process, with the folder of the instance that started it.
type Record[P Process] struct {
	Process P `json:"process"`
	// Folder keeps a copy of an instance from taking the original's processes for its own.
	Folder string `json:"folder"`
}

// New returns a record that is to be written at path.
func New[P Process](path string, id P) Record[P] { return Record[P]{id, folderOf(path)} }

// From returns the process of a record that was read at path, or none if it was written elsewhere.
func (r Record[P]) From(path string) (id P) {
	if r.Folder == folderOf(path) {
		id = r.Process
	}
	return id
}

func folderOf(path string) string { return store.FolderID(filepath.Dir(path)) }

// Writer returns a function that records a process at path, for process.Command's Record.
func Writer[P Process](path string) func(P) error {
	return func(id P) error { return store.Write(path, New(path, id)) }
}

// Read returns the recorded process, which may have gone, or none.
func Read[P Process](path string) (P, error) {
	record, err := store.ReadOrZero[Record[P]](path)
	return record.From(path), err
}

// Kill ends the recorded process and its descendants, if any are left, and removes the record.
func Kill[P Process](path string) error {
	id, err := Read[P](path)
	if err != nil {
		return err
	}
	if err := id.Kill(); err != nil {
		return err
	}
	return store.Remove(path)
}

// Label returns process.Command's Label for the process that is recorded at path, below an instance's data folder.
func Label(data, path string) string { return labelPrefix(data) + strings.TrimPrefix(path, data) }

func labelPrefix(data string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(store.FolderID(data)+data)))
}

// Lost takes the result of process.Labelled, and returns the instance's processes whose records are missing or damaged, by the records' paths.
func Lost[P Process](data string, labelled map[string]P) map[string]P {
	lost, prefix := map[string]P{}, labelPrefix(data)
	for label, id := range labelled {
		if below, ours := strings.CutPrefix(label, prefix); ours {
			if _, err := store.Read[json.RawMessage](data + below); errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrDamaged) {
				lost[data+below] = id
			}
		}
	}
	return lost
}
