package tomledit

import (
	"regexp"
	"slices"
	"strings"
)

// Path is the parts of a dotted key.
type Path []string

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// String returns the dotted key, as TOML writes it.
func (p Path) String() string {
	parts := slices.Clone(p)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = Quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// Contains reports whether other is this path or lies under it.
func (p Path) Contains(other Path) bool { return p.commonPrefix(other) == len(p) }

// commonPrefix counts the parts that both paths begin with.
func (p Path) commonPrefix(other Path) (n int) {
	for n < len(p) && n < len(other) && p[n] == other[n] {
		n++
	}
	return n
}
