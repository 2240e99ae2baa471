package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Path names a setting or a table by its parts.
type Path []string

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// String is the dotted key, as TOML writes it.
func (p Path) String() string {
	parts := slices.Clone(p)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = quote(part)
		}
	}
	return strings.Join(parts, ".")
}

// ParsePath reads a dotted key. It may name no setting.
func ParsePath(written string) Path {
	if d, err := parseDocument(written + "=0"); err == nil && len(d.entries) == 1 && d.entries[0].value.source == "0" && !strings.ContainsAny(written, "\r\n") {
		return d.entries[0].path
	}
	return strings.Split(written, ".")
}

// folded is the same for every spelling of a path.
func (p Path) folded() Path {
	folded := make(Path, len(p))
	for i, part := range p {
		folded[i] = strings.ToLower(part)
	}
	for _, k := range Schema {
		for i := range k.shares(p) {
			if placeholders[k.pattern[i]].keepsCase {
				folded[i] = p[i]
			}
		}
	}
	return folded
}

// shared counts the parts that two paths begin with.
func (p Path) shared(other Path) (n int) {
	for n < len(p) && n < len(other) && p[n] == other[n] {
		n++
	}
	return n
}

func (p Path) holds(other Path) bool { return p.shared(other) == len(p) }

// Holds reports whether a path is this one or lies under it, in whatever letter case.
func (p Path) Holds(other Path) bool { return p.folded().holds(other.folded()) }

func (p Path) with(part string) Path { return append(slices.Clone(p), part) }

// shares counts the parts of a path that lead towards the key.
func (k Key) shares(p Path) (n int) {
	for n < len(p) && n < len(k.pattern) {
		if _, open := placeholders[k.pattern[n]]; !open && !strings.EqualFold(k.pattern[n], p[n]) {
			break
		}
		n++
	}
	return n
}

// placeholder is a part of a key that the user chooses.
type placeholder struct {
	pattern   *regexp.Regexp
	rule      string
	reserved  []string
	keepsCase bool
	// inUse lists the choices that have been made in a table.
	inUse func(s *Settings, table Path) []string
}

var placeholders = map[string]placeholder{
	"NAME": {
		pattern: regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`), rule: "up to 64 letters, digits, - and _, beginning with a letter or digit",
		reserved: []string{NeedsEngine, NeedsKubernetes},
		inUse: func(s *Settings, _ Path) (names []string) {
			for _, p := range s.Processes {
				names = append(names, p.Name)
			}
			return names
		},
	},
	// A process starts through /bin/sh, which would drop any other name.
	"VARIABLE": {
		pattern: regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`), keepsCase: true,
		rule:  `letters, digits and _, not beginning with a digit; for any other, begin the command with "env", "a.b=c"`,
		inUse: func(s *Settings, table Path) []string { return s.process(table[1]).Env.names() },
	},
}

func (p placeholder) check(part string) error {
	switch {
	case !p.pattern.MatchString(part):
		return fmt.Errorf("%q cannot be a name here; use %s", excerpt(part), p.rule)
	case slices.Contains(p.reserved, strings.ToLower(part)):
		return errors.New(part + " is one of rd's own names; choose another")
	}
	return nil
}
