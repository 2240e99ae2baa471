// Package archive packs files for the guest as a tar stream. The files belong to root and have no
// time, so the same entries always give the same bytes.
//
// It is rd's own wiring and may change in any release.
package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
)

// Entry adds a file or a folder to an archive.
type Entry func(*tar.Writer) error

// Bytes is a file with the given content.
func Bytes(name string, mode fs.FileMode, content []byte) Entry {
	return func(w *tar.Writer) error { return add(w, name, mode, int64(len(content)), bytes.NewReader(content)) }
}

// File is a copy of the host's file at path. It is never held in memory whole.
func File(name string, mode fs.FileMode, path string) Entry {
	return func(w *tar.Writer) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return add(w, name, mode, info.Size(), file)
	}
}

// Tree is every file and folder of a file system, with the owners and times that it reports.
func Tree(files fs.FS) Entry { return func(w *tar.Writer) error { return w.AddFS(files) } }

func add(w *tar.Writer, name string, mode fs.FileMode, size int64, content io.Reader) error {
	if err := w.WriteHeader(&tar.Header{Name: name, Mode: int64(mode), Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(w, content)
	return err
}

// Write writes an archive of the entries, in their order.
func Write(to io.Writer, entries ...Entry) error {
	w := tar.NewWriter(to)
	for _, entry := range entries {
		if err := entry(w); err != nil {
			return err
		}
	}
	return w.Close()
}

// Stream returns an archive that is packed as it is read. A failure to pack is the error of a read. The caller must close it.
func Stream(entries ...Entry) io.ReadCloser {
	r, w := io.Pipe()
	go func() { w.CloseWithError(Write(w, entries...)) }()
	return r
}
