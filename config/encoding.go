package config

import (
	"bytes"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// detectEncoding tells how a file was saved. TOML says UTF-8, but Notepad and
// PowerShell also write marks, UTF-16 and Windows-1252.
func detectEncoding(data []byte) encoding.Encoding {
	begins := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case begins("\xef\xbb\xbf"):
		return unicode.UTF8BOM
	case begins("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case begins("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case begins("\xff\xfe"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case begins("\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	// Without a mark, the first character of any TOML file is ASCII.
	case len(data) > 1 && data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(data) > 1 && data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case utf8.Valid(data):
		return unicode.UTF8
	default:
		return charmap.Windows1252
	}
}

func decodesWhole(data []byte) bool {
	found := detectEncoding(data)
	text, _ := found.NewDecoder().Bytes(data) // these decoders replace what they cannot read
	same, err := found.NewEncoder().Bytes(text)
	return err == nil && bytes.Equal(same, data)
}

// isMixed is true of a file that has been written to in two encodings, or damaged.
func isMixed(data []byte) bool {
	isWide := func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError }
	return !decodesWhole(data) || detectEncoding(data) == charmap.Windows1252 && bytes.ContainsFunc(data, isWide)
}

// firstNonASCII refuses the first value whose meaning depends on the encoding. Comments do no harm.
func firstNonASCII(text string) *Error {
	d, problem := parseDocument(text)
	if problem != nil {
		return problem
	}
	for _, e := range d.entries {
		values := append([]value{e.value}, e.value.items...)
		for _, item := range e.value.items {
			for _, field := range item.fields {
				values = append(values, field.value)
			}
		}
		for _, v := range values {
			if v.kind == unstable.String && nonASCII.MatchString(v.source) {
				return errorAt(d.text, v.offset, "this text may be misread, as the file mixes encodings; retype it, and save the file as UTF-8")
			}
		}
	}
	return nil
}
