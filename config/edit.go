package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/rd/config/internal/tomledit"
)

// With returns the source after some assignments, in the same encoding, if the result is valid.
// It need not be valid before. The error is an *Error.
func (s Source) With(a Assignments) (Source, File, error) {
	if !s.roundTrips() {
		return s, File{}, &Error{File: s.Path, Cause: "holds bytes that are not text, which an edit would lose; save it as UTF-8"}
	}
	ed, err := tomledit.NewEditor(s.Text(), fold)
	for i := 0; err == nil && i < len(a.edits); i++ {
		err = s.apply(ed, a.edits[i])
	}
	text := ed.Text()
	if err != nil {
		return s, File{}, inFile(s.Path, text, err)
	}
	if IsBlank(text) && !s.Blank() {
		text += strings.ReplaceAll(defaultsComment, "\n", tomledit.Newline(s.Text()))
	}

	next := s
	if next.Data, err = s.encoding().NewEncoder().Bytes([]byte(text)); err != nil || Size(len(next.Data)) > maxFileSize {
		return s, File{}, &Error{File: s.Path, Cause: fmt.Sprintf("would be larger than the limit of %s", maxFileSize)}
	}
	file, err := next.Parse()
	if after, ok := errors.AsType[*Error](err); ok {
		return s, File{}, s.stillInvalid(after.Cause)
	}
	return next, file, nil
}

// apply sets before it removes, so that a table's new keys go where its old ones were.
func (s Source) apply(ed *tomledit.Editor, change edit) error {
	var keep []Path
	for _, setting := range change.settings {
		set := ed.Set
		if setting.Key.form == tables {
			set = ed.SetTables
		}
		// The user's spelling of the same value stays.
		if !setting.isIn(ed.Entries) {
			if err := set(setting.Path, s.escape(setting.Value.TOML)); err != nil {
				return err
			}
		}
		if setting.Key.form == tables {
			return nil // it is the only setting, and its tables' keys must stay
		}
		keep = append(keep, setting.Path)
	}
	return ed.Remove(change.path, keep)
}

// isIn reports whether the entries give the setting its value already.
func (s Setting) isIn(entries []tomledit.Entry) bool {
	path, scratch := fold(s.Path), new(Settings)
	for _, e := range groupTables(entries) {
		if !e.IsHeader() && slices.Equal(fold(e.Path), path) {
			return s.Key.read(scratch, s.Path, e.Value) == nil && s.Key.get(scratch, s.Path).TOML == s.Value.TOML
		}
	}
	return false
}

// stillInvalid explains why an edit leaves the file invalid. It gives no position in the edited text, which is never saved.
func (s Source) stillInvalid(cause string) error {
	_, err := s.Parse()
	before, invalid := errors.AsType[*Error](err)
	if !invalid {
		return &Error{Cause: cause}
	}
	// A line number in the cause may refer to the edited text.
	if beginning, _, _ := strings.Cut(cause, " on line "); !strings.HasPrefix(before.Cause, beginning) {
		before.Cause += ". With these pairs the file is still invalid: " + cause
	}
	return before
}
