package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const maxFileSize = MiB

// onlyDefaults is what a file says in place of nothing, since an empty file changes nothing.
const onlyDefaults = "# Every setting has its default. `rd set --help` lists them.\n"

// Source is an rd.toml as it is stored, valid or not.
type Source struct {
	Path string
	Data []byte
	// Missing says that there is no such file.
	Missing bool
}

// ReadSource reads a file of a sane size. Its error is an *Error.
func ReadSource(path string) (Source, error) { return readSource(path, readRegular) }

// ReadStream is ReadSource for a file that may be a pipe, and so may keep its reader waiting.
func ReadStream(path string) (Source, error) { return readSource(path, readAll) }

func readSource(path string, read func(string) ([]byte, error)) (Source, error) {
	data, err := read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("cannot be read (%w); check its owner and permissions", failed.Err)
		}
		return Source{Path: path}, &Error{File: path, Cause: err.Error()}
	}
	return Source{Path: path, Data: data, Missing: err != nil}, nil
}

func readRegular(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, cmp.Or(brokenLink(path), err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file; move it away")
	}
	return readAll(path)
}

// brokenLink tells a file that is out of reach from one that is missing, as taking
// the defaults would silently undo settings such as network.outbound.
func brokenLink(path string) error {
	for link := path; link != filepath.Dir(link); link = filepath.Dir(link) {
		if _, err := os.Stat(link); err == nil {
			break
		}
		if target, err := os.Readlink(link); err == nil && link == path {
			return fmt.Errorf("is a link to %s, which cannot be read; mend or remove the link", target)
		} else if err == nil {
			return fmt.Errorf("is in %s, a link to %s, which cannot be read; mend or remove the link", link, target)
		}
	}
	return nil
}

func readAll(path string) ([]byte, error) {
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

// Text is the content as UTF-8.
func (s Source) Text() string {
	text, _ := detectEncoding(s.Data).NewDecoder().Bytes(s.Data) // these decoders replace what they cannot read
	return string(text)
}

// Blank is true of a file that is missing, or holds not even a comment.
func (s Source) Blank() bool { return IsBlank(s.Text()) }

// IsBlank is Source.Blank for a text.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// Or returns the source, with some other text if it is blank.
func (s Source) Or(text string) Source {
	if s.Blank() && !IsBlank(text) {
		s.Data = []byte(text)
	}
	return s
}

// NeverBlank returns a source that means the same when it is new, and that a running daemon applies.
func (s Source) NeverBlank() Source { return s.Or(onlyDefaults) }

// Parse validates the content. Its error is an *Error.
func (s Source) Parse() (File, error) {
	text := s.Text()
	if isMixed(s.Data) {
		if problem := firstNonASCII(text); problem != nil {
			problem.File = s.Path
			return File{}, problem
		}
	}
	return Parse(s.Path, text)
}

// With returns the source after some assignments, in the same encoding, if the result is valid.
// It need not be valid before. The error is an *Error.
func (s Source) With(a Assignments) (Source, File, error) {
	encoding, before := detectEncoding(s.Data), s.Text()
	if !decodesWhole(s.Data) {
		return s, File{}, &Error{File: s.Path, Cause: "holds bytes that are not text, which an edit would lose; save it as UTF-8"}
	}
	ed := editor{asciiOnly: encoding == charmap.Windows1252}
	problem := ed.load(before)
	for i := 0; problem == nil && i < len(a.edits); i++ {
		problem = ed.apply(a.edits[i])
	}
	if problem != nil {
		problem.File = s.Path
		return s, File{}, problem
	}
	if IsBlank(ed.text) && !IsBlank(before) {
		ed.text += strings.ReplaceAll(onlyDefaults, "\n", newlineOf(before))
	}

	next := s
	var err error
	if next.Data, err = encoding.NewEncoder().Bytes([]byte(ed.text)); err != nil || Size(len(next.Data)) > maxFileSize {
		return s, File{}, &Error{File: s.Path, Cause: fmt.Sprintf("would be larger than the limit of %s", maxFileSize)}
	}
	file, err := next.Parse()
	if after, ok := errors.AsType[*Error](err); ok {
		return s, File{}, s.placed(after.Cause)
	}
	return next, file, nil
}

// placed explains why an edit leaves the file invalid. It gives no place in the edited text, which is never saved.
func (s Source) placed(cause string) error {
	_, err := s.Parse()
	before, invalid := errors.AsType[*Error](err)
	if !invalid {
		return &Error{Cause: cause}
	}
	// A line that the cause names may be one of the edited text.
	if beginning, _, _ := strings.Cut(cause, " on line "); !strings.HasPrefix(before.Cause, beginning) {
		before.Cause += ". With these pairs the file is still invalid: " + cause
	}
	return before
}
