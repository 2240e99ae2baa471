package config

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"example.com/rd/config/internal/tomledit"
)

// Text returns the content as UTF-8. It is the one place where rd decodes a user's file.
func (s Source) Text() string {
	text, _ := s.encoding().NewDecoder().Bytes(s.Data) // these decoders replace what they cannot read
	return string(text)
}

// encoding returns the one that the file was saved in. unicode.BOMOverride cannot do this: it reads
// neither UTF-32 nor UTF-16 without a mark, which rd.toml may be in, and `rd set` must know what to write back.
func (s Source) encoding() encoding.Encoding {
	begins := func(prefix string) bool { return bytes.HasPrefix(s.Data, []byte(prefix)) }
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
	case len(s.Data) > 1 && s.Data[0] != 0 && s.Data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(s.Data) > 1 && s.Data[0] == 0 && s.Data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case utf8.Valid(s.Data):
		return unicode.UTF8
	}
	return charmap.Windows1252
}

// roundTrips reports whether encoding the text again gives the same bytes.
func (s Source) roundTrips() bool {
	data, err := s.encoding().NewEncoder().String(s.Text())
	return err == nil && data == string(s.Data)
}

var nonASCII = regexp.MustCompile(`[^\x00-\x7f]`)

// escape replaces the characters of a TOML value that the file's encoding may lack.
func (s Source) escape(literal string) string {
	if s.encoding() != charmap.Windows1252 {
		return literal
	}
	return nonASCII.ReplaceAllStringFunc(literal, func(r string) string { return fmt.Sprintf(`\U%08X`, []rune(r)[0]) })
}

// checkEncoding refuses a non-ASCII value in a file that is damaged or mixes two encodings. Comments do no harm.
func (s Source) checkEncoding() error {
	isMultibyte := func(r rune) bool { return r >= utf8.RuneSelf && r != utf8.RuneError }
	if s.roundTrips() && (s.encoding() != charmap.Windows1252 || !bytes.ContainsFunc(s.Data, isMultibyte)) {
		return nil
	}
	d, err := tomledit.Parse(s.Text())
	if err != nil {
		return err
	}
	for _, e := range d.Entries {
		values := append([]tomledit.Value{e.Value}, e.Value.Items...)
		for _, item := range e.Value.Items {
			for _, field := range item.Fields {
				values = append(values, field.Value)
			}
		}
		for _, v := range values {
			if v.Kind == unstable.String && nonASCII.MatchString(v.Source) {
				return tomledit.Errorf(v.Offset, "this text may be misread, as the file mixes encodings; retype it, and save the file as UTF-8")
			}
		}
	}
	return nil
}
