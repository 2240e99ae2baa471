package tomledit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Editor changes a TOML text by splicing it, so that every other byte stays.
// Its caller checks whether the result is valid. Its errors are of type *Error, with an offset in Text.
type Editor struct {
	Document
	text   string
	fold   func(Path) Path
	folded []Path // of each entry
}

// NewEditor parses a text. Two keys are the same if fold returns the same path for both.
func NewEditor(text string, fold func(Path) Path) (*Editor, error) {
	ed := &Editor{fold: fold}
	return ed, ed.load(text)
}

// Text returns the text as it is now.
func (ed *Editor) Text() string { return ed.text }

var lineEnd = regexp.MustCompile(`\r\n|\n|\r`)

// Newline returns the line end that a text uses.
func Newline(text string) string { return cmp.Or(lineEnd.FindString(text), "\n") }

func (ed *Editor) load(text string) (err error) {
	ed.text, ed.folded = text, nil
	ed.Document, err = Parse(text)
	for _, e := range ed.Entries {
		ed.folded = append(ed.folded, ed.fold(e.Path))
	}
	return err
}

func (ed *Editor) splice(from, to int, text string) error {
	return ed.load(ed.text[:from] + text + ed.text[to:])
}

// findPair returns the index of the pair that sets a key, or -1.
func (ed *Editor) findPair(path Path) int {
	path = ed.fold(path)
	for i, e := range ed.Entries {
		if !e.IsHeader() && slices.Equal(ed.folded[i], path) {
			return i
		}
	}
	return -1
}

// Set gives a key a value that is written in TOML. The comments inside an old list are kept.
func (ed *Editor) Set(path Path, literal string) error {
	i := ed.findPair(path)
	if i < 0 {
		return ed.insert(path, literal)
	}
	e := ed.Entries[i]
	if comments := ed.commentsIn(e.Value); len(comments) > 0 && strings.HasPrefix(literal, "[") {
		newline := Newline(ed.text)
		lines := slices.Concat([]string{"["}, comments, []string{literal[1 : len(literal)-1]})
		literal = strings.Join(lines, newline+"  ") + newline + "]"
	}
	return ed.splice(e.Value.Offset, e.end, literal)
}

// SetTables is Set for a list of tables. It writes a [[header]] for each, unless the text has the list as one pair.
func (ed *Editor) SetTables(path Path, literal string) error {
	if ed.findPair(path) >= 0 {
		return ed.Set(path, literal)
	}
	list, err := Parse("_=" + literal)
	if err := cmp.Or(err, ed.Remove(path, nil)); err != nil {
		return err
	}
	tables, newline := list.Entries[0].Value.Items, Newline(ed.text)
	if len(tables) == 0 {
		// A pair of the root table must come before every header.
		return ed.splice(0, 0, fmt.Sprintf("%s = []%s", path, newline))
	}
	for _, table := range tables {
		lines := []string{fmt.Sprintf("[[%s]]", path)}
		for _, field := range table.Fields {
			lines = append(lines, fmt.Sprintf("%s = %s", field.Path, field.Value.Source))
		}
		if err := ed.appendLines(newline, lines...); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the entries at and under a path, except the keys in keep and the tables around them.
func (ed *Editor) Remove(path Path, keep []Path) error {
	path, keep = ed.fold(path), slices.Clone(keep)
	for i := range keep {
		keep[i] = ed.fold(keep[i])
	}
	// Going backwards, a removal moves no entry that is still to be looked at.
	for i := len(ed.Entries) - 1; i >= 0; i-- {
		if path.Contains(ed.folded[i]) && !slices.ContainsFunc(keep, ed.folded[i].Contains) {
			if err := ed.remove(i); err != nil {
				return err
			}
		}
	}
	return nil
}

var comment = regexp.MustCompile(`#[^\r\n]*`)

// commentsIn returns the comments between the items of a list.
func (ed *Editor) commentsIn(list Value) (comments []string) {
	if list.Kind != unstable.Array {
		return nil
	}
	from := list.Offset
	for _, item := range list.Items {
		if item.Offset >= from {
			comments = append(comments, comment.FindAllString(ed.text[from:item.Offset], -1)...)
			from = item.Offset + len(item.Source)
		}
	}
	return append(comments, comment.FindAllString(ed.text[from:list.Offset+len(list.Source)], -1)...)
}

// insertionPoint finds the table that a new key belongs in, and the entry that it should follow.
// It reports false if the key needs a header of its own.
func (ed *Editor) insertionPoint(path Path) (table, after int, found bool) {
	parent := ed.fold(path)[:len(path)-1]
	inline := atRoot
	for i, e := range ed.Entries {
		switch {
		case e.Value.IsTable() && slices.Equal(ed.folded[i], parent):
			table, after, found = i, ed.lastChild(i), true
		case e.Value.Kind == unstable.InlineTable && ed.folded[i].Contains(parent):
			inline = i
		// A table that dotted keys have made can be added to only beside them.
		case !e.IsHeader() && parent.Contains(ed.folded[i]) && len(ed.pathOf(e.Parent)) < len(parent):
			table, after, found = e.Parent, i, true
		}
	}
	if !found && inline != atRoot {
		return inline, ed.lastChild(inline), true
	}
	return table, after, found
}

// lastChild returns a table's last pair, or the table itself if it has none.
func (ed *Editor) lastChild(table int) int {
	for i, e := range slices.Backward(ed.Entries) {
		if e.Parent == table {
			return i
		}
	}
	return table
}

func (ed *Editor) insert(path Path, literal string) error {
	newline := Newline(ed.text)
	table, after, found := ed.insertionPoint(path)
	if !found {
		return ed.appendLines(newline, fmt.Sprintf("[%s]", path[:len(path)-1]), fmt.Sprintf("%s = %s", path[len(path)-1:], literal))
	}
	previous, depth := ed.Entries[after], len(ed.pathOf(table))
	// The tables between keep the letter case that the file gives them.
	n := ed.folded[after].commonPrefix(ed.fold(path))
	pair := fmt.Sprintf("%s = %s", slices.Concat(previous.Path[depth:n], path[n:]), literal)
	switch {
	case !ed.isInline(table):
		start, end := ed.lineStart(previous.Offset), ed.lineEnd(previous.end)
		return ed.splice(end, end, newline+ed.text[start:ed.skip(start, " \t")]+pair)
	case after == table:
		return ed.splice(previous.Value.Offset+1, previous.Value.Offset+1, pair)
	}
	return ed.splice(previous.end, previous.end, ", "+pair)
}

// appendLines adds lines at the end, after one blank line.
func (ed *Editor) appendLines(newline string, lines ...string) error {
	gap := ""
	if body := strings.TrimRight(ed.text, " \t\r\n"); body != "" {
		gap = strings.Repeat(newline, max(2-len(lineEnd.FindAllString(ed.text[len(body):], 2)), 0))
	}
	return ed.load(ed.text + gap + strings.Join(lines, newline) + newline)
}

// remove deletes an entry, but keeps a comment on its line.
func (ed *Editor) remove(i int) error {
	e := ed.Entries[i]
	from, to := e.Offset, e.end
	if e.IsHeader() {
		from, to = ed.lineStart(from), ed.skip(to, " \t]")
		from = ed.skip(from, " \t")
	}
	if ed.isInline(e.Parent) {
		if comma, follows := ed.commaAfter(to); follows {
			ed.text = ed.text[:comma] + ed.text[comma+1:]
			to = ed.skip(to, " \t")
		} else if previous := ed.previousSibling(i); previous != atRoot {
			comma, _ = ed.commaAfter(ed.Entries[previous].end)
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

func (ed *Editor) isInline(table int) bool {
	return table != atRoot && ed.Entries[table].Value.Kind == unstable.InlineTable
}

func (ed *Editor) previousSibling(i int) int {
	for j := i - 1; j >= 0; j-- {
		if ed.Entries[j].Parent == ed.Entries[i].Parent {
			return j
		}
	}
	return atRoot
}

// commaAfter finds the comma that follows a value. It skips spaces and comments, which TOML 1.1 allows in an inline table.
func (ed *Editor) commaAfter(offset int) (int, bool) {
	for offset = ed.skip(offset, " \t\r\n"); ed.text[offset] == '#'; {
		offset = ed.skip(ed.lineEnd(offset), " \t\r\n")
	}
	return offset, ed.text[offset] == ','
}

func (ed *Editor) skip(offset int, set string) int {
	return len(ed.text) - len(strings.TrimLeft(ed.text[offset:], set))
}

func (ed *Editor) lineStart(offset int) int {
	return strings.LastIndexAny(ed.text[:offset], "\r\n") + 1
}

func (ed *Editor) lineEnd(offset int) int {
	if n := strings.IndexAny(ed.text[offset:], "\r\n"); n >= 0 {
		return offset + n
	}
	return len(ed.text)
}
