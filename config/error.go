package config

import (
	"errors"
	"fmt"

	"example.com/rd/config/internal/tomledit"
)

// Error says where and why settings are invalid.
type Error struct {
	File string
	// Line and Column count from 1, and are 0 when the whole file is at fault.
	Line, Column int
	Cause        string
	// Blank says that the file is not invalid, only empty or missing.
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

// inFile turns an error about a file's text into an *Error, with the line and column if it has an offset.
func inFile(file, text string, err error) *Error {
	problem := &Error{File: file, Cause: err.Error()}
	if at, ok := errors.AsType[*tomledit.Error](err); ok {
		problem.Line, problem.Column = tomledit.Position(text, at.Offset)
	}
	return problem
}
