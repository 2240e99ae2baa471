package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
)

// ErrNotAPair reports an argument that has no "=".
var ErrNotAPair = errors.New("is not KEY=VALUE")

// Assignments are the arguments of one `rd set`.
type Assignments struct {
	running *bool
	edits   []edit
}

// edit makes the settings at and under a path be these, and no others.
type edit struct {
	path     Path
	settings Listing
}

// EditsFile is false when they only set running.
func (a Assignments) EditsFile() bool { return len(a.edits) > 0 }

// Starts reports whether they hold running=true.
func (a Assignments) Starts() bool { return a.running != nil && *a.running }

// Stops reports whether they set running to false, which is also its default.
func (a Assignments) Stops() bool { return a.running != nil && !*a.running }

// ParseAssignments checks each KEY=VALUE by itself. Its error wraps ErrNotAPair, or is an *Error.
func ParseAssignments(pairs []string) (a Assignments, err error) {
	var paths []Path
	for _, pair := range pairs {
		key, _, isPair := strings.Cut(pair, "=")
		if !isPair || strings.TrimSpace(key) == "" {
			return a, fmt.Errorf("%q %w", excerpt(pair), ErrNotAPair)
		}
		path := ParsePath(key)
		if i := slices.IndexFunc(paths, func(other Path) bool { return path.Holds(other) || other.Holds(path) }); i >= 0 {
			return a, &Error{Cause: fmt.Sprintf("%s and %s overlap; give one of them", excerpt(paths[i].String()), excerpt(path.String()))}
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
		return fmt.Errorf("the value of %s is not UTF-8, which is all that TOML holds", excerpt(path.String()))
	}
	if slices.Equal(path.folded(), Running.pattern) {
		running, err := boolean().parse(scalar.read(written))
		if a.running = &running; err != nil && written != "" {
			return fmt.Errorf("running = %s %w", excerpt(written), err)
		}
		return nil
	}
	path, k, err := resolve(path)
	if err != nil {
		return err
	}
	e := edit{path: path}
	if written != "" {
		if e.settings, err = settingsOf(path, k, written); err != nil {
			return err
		}
	}
	a.edits = append(a.edits, e)
	return nil
}

// settingsOf reads the value of a key, or the whole of a table if k is nil.
func settingsOf(path Path, k *Key, written string) (Listing, error) {
	entries := []entry{{path: path, value: textValue(written)}}
	opens := func(bracket string) bool { return strings.HasPrefix(strings.TrimSpace(written), bracket) }
	if (k == nil || k.form == tables) && opens("{") || k != nil && (k.form == list || k.form == tables) && opens("[") {
		d, err := parseValue(path, written)
		if err != nil {
			return nil, err
		}
		if entries = d.entries; k != nil {
			entries = entries[:1]
		}
	} else if k != nil {
		entries[0].value = k.form.read(written)
	}

	var scratch Settings
	listing, err := scratch.read(&document{entries: entries})
	if err != nil {
		return nil, errors.New(err.Cause)
	}
	return listing, nil
}

// parseValue refuses a value that goes on to set something else.
func parseValue(path Path, written string) (*document, error) {
	written = strings.TrimSpace(written)
	d, err := parseDocument(path.String() + " = " + written)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the value of %s is %s; it goes in quotes of your shell, as in 'KEY=[\"a\", \"b\"]'", path, err.Cause)
	case len(d.entries[0].value.source) < len(written):
		return nil, fmt.Errorf("the value of %s goes on after its end; give each key its own KEY=VALUE", path)
	}
	return d, nil
}

func (f form) read(written string) value {
	if f == scalar {
		if d, err := parseValue(Path{"_"}, written); err == nil && d.entries[0].value.kind != unstable.InlineTable {
			return d.entries[0].value
		}
	}
	return textValue(written)
}
