package config

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Error says where and why settings are invalid.
type Error struct {
	File string
	// Line and Column count from 1, and are 0 when the whole file is at fault.
	Line, Column int
	Cause        string
	// Blank says that nothing is wrong with the file, but that it is empty or missing.
	Blank bool
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Cause
	case e.Line == 0:
		return fmt.Sprintf("%s: %s", e.File, e.Cause)
	default:
		return fmt.Sprintf("%s:%d:%d: %s", e.File, e.Line, e.Column, e.Cause)
	}
}

// errorAt places an error at a byte offset. Columns count characters, as editors do.
func errorAt(text string, offset int, cause string) *Error {
	before := withLineFeeds(text)[:min(offset, len(text))]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &Error{Line: strings.Count(before, "\n") + 1, Column: utf8.RuneCountInString(line) + 1, Cause: cause}
}

// excerpt keeps what a user wrote short, and on one line, inside a message.
func excerpt(text string) string {
	const most = 60
	line, _, cut := strings.Cut(text, "\n")
	if runes := []rune(strings.TrimSuffix(line, "\r")); cut || len(runes) > most {
		return string(runes[:min(len(runes), most)]) + "..."
	}
	return line
}
