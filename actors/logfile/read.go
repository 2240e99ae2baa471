package logfile

import (
	"context"
	"io"
	"os"
	"slices"
	"time"
)

// FollowInterval is how long a follower waits at the end of a log.
const FollowInterval = 100 * time.Millisecond

// Copy writes out all that is kept of a log, oldest first. With follow, it goes
// on across rotations until ctx ends.
func Copy(ctx context.Context, to io.Writer, path string, follow bool) error {
	c, buffer := &cursor{path: path}, make([]byte, chunkSize)
	defer c.close()
	// Without follow it stays with the files that are there now, as a flood would never end.
	c.segments = c.openNewer()
	c.fixed = !follow
	for {
		if n := c.read(buffer); n > 0 {
			c.segments[0].offset += int64(n)
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
			continue
		}
		if !follow {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(FollowInterval):
		}
	}
}

// openNewer opens the files of the log that are newer than the one that is being read, oldest first.
// It goes from new to old, as rotation moves files that way: one may be seen twice, but none is missed.
func (c *cursor) openNewer() (newer []*segment) {
	// These spare a follower from listing the folder at each poll.
	if len(c.segments) > 0 && c.segments[0].isAt(c.path) || !exists(c.path) && !exists(numbered(c.path, 1)) && !exists(numbered(c.path, 2)) {
		return nil
	}
	for age, end := 0, 0; ; age++ {
		// The end is looked up again once it is reached, as rotations move it.
		if age > end {
			if end = slices.Max(append(rotations(c.path), 0)); age > end {
				break
			}
		}
		s := openSegment(c.path, age)
		if s == nil {
			continue
		}
		if len(c.segments) > 0 && c.segments[0].is(s) {
			s.close()
			break
		}
		if seen := slices.IndexFunc(newer, s.is); seen >= 0 {
			// Those that were found since may be newer than it. The older ones come again.
			for _, extra := range append(newer[seen+1:], s) {
				extra.close()
			}
			newer = newer[:seen+1]
			continue
		}
		newer = append(newer, s)
	}
	slices.Reverse(newer)
	return newer
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
