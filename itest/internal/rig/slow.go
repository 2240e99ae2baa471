//go:build slow

package rig

func init() { Slow = true }
