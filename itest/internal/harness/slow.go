//go:build slow

package harness

func init() { Slow = true }
