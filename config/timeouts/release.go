//go:build !testtimeouts

package timeouts

import "time"

// Or returns the limit that it is given.
func (Name) Or(limit time.Duration) time.Duration { return limit }
