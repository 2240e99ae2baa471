package logfile

import (
	"context"
	"io"
	"os"
	"slices"
	"time"
)

// Copy writes out all that is kept of a log, oldest first. With follow, it goes
// on across rotations until ctx ends.
func Copy(ctx context.Context, to io.Writer, path string, follow bool) error {
	var current *os.File
	defer func() { current.Close() }()
	for {
		// The newer files are opened first: once they exist, the current one is complete.
		newer := openAfter(current, path)
		if current != nil {
			newer = slices.Insert(newer, 0, current)
		}
		var err error
		for i, file := range newer {
			if err == nil {
				_, err = io.Copy(to, file)
			}
			if current = file; i < len(newer)-1 {
				file.Close()
			}
		}
		if err != nil || !follow {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// openAfter opens the files of a log that are newer than current, oldest first.
// It goes from new to old, as rotation moves files that way: one may be seen
// twice, but none is missed.
func openAfter(current *os.File, path string) []*os.File {
	var files []*os.File
	oldest := 1
	if found := rotations(path); len(found) > 0 {
		oldest += slices.Max(found)
	}
	for age := range oldest + 1 {
		file, err := os.Open(numbered(path, age))
		if err != nil {
			continue
		}
		if sameFile(file, current) {
			file.Close()
			break
		}
		if slices.ContainsFunc(files, func(seen *os.File) bool { return sameFile(file, seen) }) {
			file.Close()
			continue
		}
		files = append(files, file)
	}
	slices.Reverse(files)
	return files
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
