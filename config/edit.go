package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// editor changes a TOML text by splicing it, so that every other byte stays.
// Whether the result is valid is for its caller to check.
type editor struct {
	text string
	// asciiOnly escapes what the file's encoding may not hold.
	asciiOnly bool

	*document
	folded []Path // of each entry
}

var lineEnd = regexp.MustCompile(`\r\n|\n|\r`)

func newlineOf(text string) string { return cmp.Or(lineEnd.FindString(text), "\n") }

func (ed *editor) load(text string) *Error {
	d, err := parseDocument(text)
	if err != nil {
		return err
	}
	ed.text, ed.document, ed.folded = text, d, nil
	for _, e := range d.entries {
		ed.folded = append(ed.folded, e.path.folded())
	}
	return nil
}

func (ed *editor) splice(from, to int, text string) *Error {
	return ed.load(ed.text[:from] + text + ed.text[to:])
}

// apply sets first, so that a table's new keys go where its old ones were.
func (ed *editor) apply(e edit) *Error {
	var wanted []Path
	for _, s := range e.settings {
		if s.Key.form == tables {
			return ed.setTables(s)
		}
		wanted = append(wanted, s.Path.folded())
		if err := ed.set(s); err != nil {
			return err
		}
	}
	// From the end, so that a removal moves no entry that is still to be looked at.
	table := e.path.folded()
	for i := len(ed.entries) - 1; i >= 0; i-- {
		if table.holds(ed.folded[i]) && !slices.ContainsFunc(wanted, ed.folded[i].holds) {
			if err := ed.remove(i); err != nil {
				return err
			}
		}
	}
	return nil
}

func (ed *editor) set(s Setting) *Error {
	path, literal := s.Path.folded(), ed.encodable(s.Value.TOML)
	i := slices.IndexFunc(ed.folded, func(p Path) bool { return slices.Equal(p, path) })
	if i < 0 || ed.entries[i].isHeader() {
		return ed.insert(s.Path, literal)
	}
	// The user's spelling of the same value stays.
	e := ed.entries[i]
	if s.isValueOf(e) {
		return nil
	}
	if comments := ed.commentsIn(e.value); len(comments) > 0 && strings.HasPrefix(literal, "[") {
		newline := newlineOf(ed.text)
		lines := slices.Concat([]string{"["}, comments, []string{literal[1 : len(literal)-1]})
		literal = strings.Join(lines, newline+"  ") + newline + "]"
	}
	return ed.splice(e.value.offset, e.end, literal)
}

func (s Setting) isValueOf(e entry) bool {
	scratch := new(Settings)
	return s.Key.read(scratch, s.Path, e.value) == nil && s.Key.get(scratch, s.Path).TOML == s.Value.TOML
}

func (ed *editor) encodable(literal string) string {
	if !ed.asciiOnly {
		return literal
	}
	return nonASCII.ReplaceAllStringFunc(literal, func(r string) string { return fmt.Sprintf(`\U%08X`, []rune(r)[0]) })
}

var comment = regexp.MustCompile(`#[^\r\n]*`)

// commentsIn returns those between the items of a list.
func (ed *editor) commentsIn(list value) (comments []string) {
	if list.kind != unstable.Array {
		return nil
	}
	from := list.offset
	for _, item := range list.items {
		if item.offset >= from {
			comments = append(comments, comment.FindAllString(ed.text[from:item.offset], -1)...)
			from = item.offset + len(item.source)
		}
	}
	return append(comments, comment.FindAllString(ed.text[from:list.offset+len(list.source)], -1)...)
}

var nonASCII = regexp.MustCompile(`[^\x00-\x7f]`)

// place finds the table that a new key belongs in, and the entry that it should follow.
// It reports false if the key needs a header of its own.
func (ed *editor) place(path Path) (table, after int, found bool) {
	parent := path.folded()[:len(path)-1]
	inline := atRoot
	for i, e := range ed.entries {
		switch {
		case e.value.isTable() && slices.Equal(ed.folded[i], parent):
			table, after, found = i, ed.lastWithin(i), true
		case e.value.kind == unstable.InlineTable && ed.folded[i].holds(parent):
			inline = i
		// A table that dotted keys have made can be added to only beside them.
		case !e.isHeader() && parent.holds(ed.folded[i]) && len(ed.pathOf(e.within)) < len(parent):
			table, after, found = e.within, i, true
		}
	}
	if !found && inline != atRoot {
		return inline, ed.lastWithin(inline), true
	}
	return table, after, found
}

// lastWithin returns a table's last pair, or the table itself if it has none.
func (ed *editor) lastWithin(table int) int {
	for i, e := range slices.Backward(ed.entries) {
		if e.within == table {
			return i
		}
	}
	return table
}

func (ed *editor) insert(path Path, literal string) *Error {
	newline := newlineOf(ed.text)
	table, after, found := ed.place(path)
	if !found {
		return ed.appendLines(newline, fmt.Sprintf("[%s]", path[:len(path)-1]), fmt.Sprintf("%s = %s", path[len(path)-1:], literal))
	}
	previous, depth := ed.entries[after], len(ed.pathOf(table))
	// The tables between keep the letter case that the file gives them.
	n := ed.folded[after].shared(path.folded())
	pair := fmt.Sprintf("%s = %s", slices.Concat(previous.path[depth:n], path[n:]), literal)
	switch {
	case !ed.isInline(table):
		start, end := ed.lineStart(previous.offset), ed.lineEnd(previous.end)
		return ed.splice(end, end, newline+ed.text[start:ed.skip(start, " \t")]+pair)
	case after == table:
		return ed.splice(previous.value.offset+1, previous.value.offset+1, pair)
	}
	return ed.splice(previous.end, previous.end, ", "+pair)
}

// appendLines puts one blank line before them.
func (ed *editor) appendLines(newline string, lines ...string) *Error {
	gap := ""
	if body := strings.TrimRight(ed.text, " \t\r\n"); body != "" {
		gap = strings.Repeat(newline, max(2-len(lineEnd.FindAllString(ed.text[len(body):], 2)), 0))
	}
	return ed.load(ed.text + gap + strings.Join(lines, newline) + newline)
}

// remove keeps a comment that shares the entry's line.
func (ed *editor) remove(i int) *Error {
	e := ed.entries[i]
	from, to := e.offset, e.end
	if e.isHeader() {
		from, to = ed.lineStart(from), ed.skip(to, " \t]")
		from = ed.skip(from, " \t")
	}
	if ed.isInline(e.within) {
		if comma, follows := ed.commaAfter(to); follows {
			ed.text = ed.text[:comma] + ed.text[comma+1:]
			to = ed.skip(to, " \t")
		} else if previous := ed.previousSibling(i); previous != atRoot {
			comma, _ = ed.commaAfter(ed.entries[previous].end)
			if strings.Trim(ed.text[comma+1:from], " \t") == "" {
				return ed.splice(comma, to, "")
			}
			ed.text = ed.text[:comma] + ed.text[comma+1:]
			from, to = from-1, to-1
		}
	}
	start, rest := ed.lineStart(from), ed.skip(to, " \t")
	if ed.skip(start, " \t") < from {
		return ed.splice(from, to, "")
	}
	if end := ed.lineEnd(rest); rest == end {
		return ed.splice(start, end+len(lineEnd.FindString(ed.text[end:])), "")
	}
	return ed.splice(from, rest, "")
}

func (ed *editor) isInline(table int) bool {
	return table != atRoot && ed.entries[table].value.kind == unstable.InlineTable
}

func (ed *editor) previousSibling(i int) int {
	for j := i - 1; j >= 0; j-- {
		if ed.entries[j].within == ed.entries[i].within {
			return j
		}
	}
	return atRoot
}

// commaAfter looks past spaces and comments, which TOML 1.1 allows in an inline table.
func (ed *editor) commaAfter(offset int) (int, bool) {
	for offset = ed.skip(offset, " \t\r\n"); ed.text[offset] == '#'; {
		offset = ed.skip(ed.lineEnd(offset), " \t\r\n")
	}
	return offset, ed.text[offset] == ','
}

func (ed *editor) skip(offset int, set string) int {
	return len(ed.text) - len(strings.TrimLeft(ed.text[offset:], set))
}

func (ed *editor) lineStart(offset int) int {
	return strings.LastIndexAny(ed.text[:offset], "\r\n") + 1
}

func (ed *editor) lineEnd(offset int) int {
	if n := strings.IndexAny(ed.text[offset:], "\r\n"); n >= 0 {
		return offset + n
	}
	return len(ed.text)
}
