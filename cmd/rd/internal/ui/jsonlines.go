package ui

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"unicode/utf8"
)

// maxPart is how much of a line is in memory at once. A progress bar or a binary dump can make one line of a whole log.
const maxPart = 32 << 10

// JSONLines writes each line of a text as {"line": ...}, in constant memory.
func JSONLines(to io.Writer, text io.Reader) error {
	parts, inLine := bufio.NewScanner(text), false
	parts.Split(scanPart)
	for parts.Scan() {
		part, ends := bytes.CutSuffix(parts.Bytes(), []byte("\n"))
		if ends {
			part = bytes.TrimRight(part, "\r")
		}
		quoted, err := json.Marshal(string(part))
		if err != nil {
			return err
		}
		var out []byte
		if !inLine {
			out = []byte(`{"line":"`)
		}
		out = append(out, quoted[1:len(quoted)-1]...)
		if inLine = !ends; ends {
			out = append(out, "\"}\n"...)
		}
		if _, err := to.Write(out); err != nil {
			return err
		}
	}
	return parts.Err()
}

// scanPart returns a line with its end, or else about maxPart bytes of one. Such a part
// ends between two characters, and something of its line always follows it.
func scanPart(data []byte, atEOF bool) (advance int, part []byte, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	switch {
	case end > 0:
	case len(data) > maxPart:
		for end = maxPart; end > maxPart-utf8.UTFMax && !utf8.RuneStart(data[end]); {
			end--
		}
	case atEOF && len(data) > 0:
		return len(data), append(bytes.Clone(data), '\n'), nil
	default:
		return 0, nil, nil
	}
	return end, data[:end], nil
}
