package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// File is a valid rd.toml.
type File struct {
	// Text is the content as UTF-8.
	Text     string
	Settings Settings
}

// Load reads an rd.toml. No file means the defaults. Its error is an *Error.
func Load(path string) (File, error) {
	source, err := ReadSource(path)
	if err != nil {
		return File{}, err
	}
	return source.Parse()
}

// Parse validates the text of an rd.toml. Its error is an *Error that names path.
func Parse(path, text string) (File, error) {
	settings, err := parseSettings(text)
	if err != nil {
		err.File = path
		return File{}, err
	}
	return File{Text: text, Settings: settings}, nil
}

// Place adds to an error the line and column of the key that it is about, if the file sets that.
func (f File) Place(key string, problem *Error) *Error {
	d, err := parseDocument(f.Text)
	if err != nil {
		return problem
	}
	placed := d.errorAt(ParsePath(key), problem.Cause)
	placed.File = problem.File
	return placed
}

func (d *document) errorAt(path Path, cause string) *Error {
	if i := slices.IndexFunc(d.entries, func(e entry) bool { return path.Holds(e.path) }); i >= 0 {
		return errorAt(d.text, d.entries[i].offset, cause)
	}
	return &Error{Cause: cause}
}

func parseSettings(text string) (Settings, *Error) {
	d, err := parseDocument(text)
	if err != nil {
		return Settings{}, err
	}
	settings := Defaults()
	if _, err := settings.read(d); err != nil {
		return Settings{}, err
	}
	if err := checkStructure(d.text); err != nil {
		return Settings{}, err
	}
	if path, err := settings.Processes.check(); err != nil {
		return Settings{}, d.errorAt(path, err.Error())
	}
	return settings, nil
}

// read takes in a document's entries, and lists those that are settings.
func (s *Settings) read(d *document) (listing Listing, problem *Error) {
	firstSeen := map[string]int{}
	for _, e := range d.gathered() {
		path, k, err := lookUp(e)
		if err != nil {
			return nil, errorAt(d.text, e.offset, err.Error())
		}
		if k == nil {
			continue
		}
		name := path.folded().String()
		if first, twice := firstSeen[name]; twice {
			return nil, errorAt(d.text, e.offset,
				fmt.Sprintf("%s is already set on line %d; keep one of them", path, errorAt(d.text, first, "").Line))
		}
		firstSeen[name] = e.offset
		if err := k.read(s, path, e.value); err != nil {
			return nil, d.refusal(path, k, e.value, err)
		}
		listing = append(listing, Setting{Path: path, Key: k, Value: k.get(s, path)})
	}
	return listing, nil
}

func (d *document) refusal(path Path, k *Key, v value, err error) *Error {
	if field, ok := errors.AsType[fieldError](err); ok {
		return errorAt(d.text, field.offset, field.Error())
	}
	if k.secret {
		return errorAt(d.text, v.offset, fmt.Sprintf("%s %v", path, err))
	}
	return errorAt(d.text, v.offset, fmt.Sprintf("%s = %s %v", path, excerpt(v.source), err))
}

// checkStructure finds what the parser alone lets through, such as a table that is declared twice.
func checkStructure(text string) *Error {
	var nothing struct{}
	err := toml.Unmarshal([]byte(text), &nothing)
	if err == nil {
		return nil
	}
	problem := &Error{Cause: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ") + "; declare each table once"}
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		problem.Line, problem.Column = decode.Position()
	}
	return problem
}
