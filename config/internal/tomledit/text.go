package tomledit

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Error is a problem at a byte offset of a text.
type Error struct {
	Offset int
	Cause  string
}

func (e *Error) Error() string { return e.Cause }

// Errorf returns an *Error at an offset.
func Errorf(offset int, format string, args ...any) error {
	return &Error{Offset: offset, Cause: fmt.Sprintf(format, args...)}
}

// Position returns the line and column of an offset, both from 1. Columns count characters, as editors do.
func Position(text string, offset int) (line, column int) {
	before := WithLineFeeds(text)[:min(offset, len(text))]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

// Quote returns a string literal that TOML and JSON read alike.
func Quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return strings.NewReplacer("\n", "", "\x7f", `\u007f`).Replace(out.String())
}

// Excerpt shortens what a user wrote to part of one line, for use in a message.
func Excerpt(text string) string {
	const most = 60
	line, _, cut := strings.Cut(text, "\n")
	if runes := []rune(strings.TrimSuffix(line, "\r")); cut || len(runes) > most {
		return string(runes[:min(len(runes), most)]) + "..."
	}
	return line
}
