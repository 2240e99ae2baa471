package paths

import "os"

// MakePrivate creates one of the instance's folders. Those in a user's profile are theirs alone.
func (Paths) MakePrivate(dir string) error { return os.MkdirAll(dir, 0o700) }

// CheckShort has nothing to refuse, as Windows has no short folder.
func (Paths) CheckShort() error { return nil }
