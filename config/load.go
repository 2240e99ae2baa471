package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const maxFileSize = MiB

// File is a valid rd.toml.
type File struct {
	// Text is the content as UTF-8.
	Text     string
	Settings Settings
}

// Load reads an rd.toml. No file means the defaults. Its error is an *Error.
func Load(path string) (File, error) {
	data, err := readBounded(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return File{}, &Error{File: path, Cause: err.Error()}
	}
	text, err := detectEncoding(data).NewDecoder().Bytes(data)
	if err != nil {
		return File{}, &Error{File: path, Cause: "cannot be read as text; save it as UTF-8"}
	}
	return Parse(path, string(text))
}

func readBounded(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		if target, linkErr := os.Readlink(path); linkErr == nil {
			// Taking the defaults would silently undo settings such as network.outbound.
			return nil, fmt.Errorf("is a link to %s, which cannot be read; mend or remove the link", target)
		}
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file; move it away")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if Size(len(data)) > maxFileSize {
		return nil, fmt.Errorf("is larger than the limit of %s; is it the right file?", maxFileSize)
	}
	return data, err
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

func parseSettings(text string) (Settings, *Error) {
	d, err := parseDocument(text)
	if err != nil {
		return Settings{}, err
	}
	settings := Defaults()
	firstSeen := map[string]int{}
	for _, e := range d.entries {
		k, err := lookUp(e)
		if err != nil {
			return Settings{}, errorAt(text, e.offset, err.Error())
		}
		if k == nil {
			continue
		}
		if first, twice := firstSeen[k.name]; twice {
			return Settings{}, errorAt(text, e.offset,
				fmt.Sprintf("%s is already set on line %d; keep one of them", k.name, errorAt(text, first, "").Line))
		}
		firstSeen[k.name] = e.offset
		if err := k.read(&settings, e.value); err != nil {
			return Settings{}, errorAt(text, e.value.offset, fmt.Sprintf("%s = %s %v", k.name, excerpt(e.value.source), err))
		}
	}
	return settings, checkStructure(text)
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
