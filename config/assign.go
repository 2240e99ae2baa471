package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"example.com/rd/config/internal/tomledit"
)

// ErrNotAPair reports an argument that has no "=".
var ErrNotAPair = errors.New("is not KEY=VALUE")

// Assignments are the arguments of one `rd set`.
type Assignments struct {
	running *bool
	edits   []edit
}

// edit replaces the settings at and under a path.
type edit struct {
	path     Path
	settings Listing
}

// EditsFile reports whether they set anything other than running.
func (a Assignments) EditsFile() bool { return len(a.edits) > 0 }

// Starts reports whether they include running=true.
func (a Assignments) Starts() bool { return a.running != nil && *a.running }

// Stops reports whether they set running to false, which is also its default.
func (a Assignments) Stops() bool { return a.running != nil && !*a.running }

// ParseAssignments checks each KEY=VALUE by itself. Its error wraps ErrNotAPair, or is an *Error.
func ParseAssignments(pairs []string) (a Assignments, err error) {
	var paths []Path
	for _, pair := range pairs {
		key, _, isPair := strings.Cut(pair, "=")
		if !isPair || strings.TrimSpace(key) == "" {
			return a, fmt.Errorf("%q %w", tomledit.Excerpt(pair), ErrNotAPair)
		}
		path := ParsePath(key)
		if i := slices.IndexFunc(paths, func(other Path) bool { return contains(path, other) || contains(other, path) }); i >= 0 {
			return a, &Error{Cause: fmt.Sprintf("%s and %s overlap; give one of them", tomledit.Excerpt(paths[i].String()), tomledit.Excerpt(path.String()))}
		}
		paths = append(paths, path)
	}
	for i, pair := range pairs {
		_, written, _ := strings.Cut(pair, "=")
		if err := a.add(paths[i], written); err != nil {
			return a, &Error{Cause: err.Error()}
		}
	}
	return a, nil
}

func (a *Assignments) add(path Path, written string) error {
	if !utf8.ValidString(written) {
		return fmt.Errorf("the value of %s is not UTF-8, which TOML requires", tomledit.Excerpt(path.String()))
	}
	if slices.Equal(fold(path), Running.pattern) {
		running, err := boolean().parse(scalar.read(written))
		if a.running = &running; err != nil && written != "" {
			return fmt.Errorf("running = %s %w", tomledit.Excerpt(written), err)
		}
		return nil
	}
	path, k, err := resolve(path)
	if err != nil {
		return err
	}
	change := edit{path: path}
	if written != "" {
		if change.settings, err = settingsOf(path, k, written); err != nil {
			return err
		}
	}
	a.edits = append(a.edits, change)
	return nil
}

// settingsOf reads the value of a key, or the whole of a table if k is nil.
func settingsOf(path Path, k *Key, written string) (Listing, error) {
	entries := []tomledit.Entry{{Path: path, Value: textValue(written)}}
	opens := func(bracket string) bool { return strings.HasPrefix(strings.TrimSpace(written), bracket) }
	if (k == nil || k.form == tables) && opens("{") || k != nil && (k.form == list || k.form == tables) && opens("[") {
		var err error
		if entries, err = parseValue(path, written); err != nil {
			return nil, err
		}
		if k != nil {
			entries = entries[:1]
		}
	} else if k != nil {
		entries[0].Value = k.form.read(written)
	}

	return new(Settings).read("", entries)
}

// parseValue parses a TOML value, and rejects one that is followed by further keys.
func parseValue(path Path, written string) ([]tomledit.Entry, error) {
	written = strings.TrimSpace(written)
	d, err := tomledit.Parse(path.String() + " = " + written)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the value of %s is %w; it goes in quotes of your shell, as in 'KEY=[\"a\", \"b\"]'", path, err)
	case len(d.Entries[0].Value.Source) < len(written):
		return nil, fmt.Errorf("the value of %s is followed by more text; give each key its own KEY=VALUE", path)
	}
	return d.Entries, nil
}

func (f form) read(written string) tomledit.Value {
	if f == scalar {
		if entries, err := parseValue(Path{"_"}, written); err == nil && entries[0].Value.Kind != unstable.InlineTable {
			return entries[0].Value
		}
	}
	return textValue(written)
}
