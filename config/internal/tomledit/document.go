// Package tomledit parses TOML with the position of every key and value, and edits it in place, so
// that comments, order and line ends stay. go-toml has no edit API, its decoder gives no positions for
// valid TOML, and it ignores letter case silently. This package knows nothing of rd's schema.
package tomledit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	// maxDepth is how deep keys and values may nest. No setting comes near it.
	maxDepth = 16
	// maxEntries and maxItems, of one list, bound the work that one file can cause.
	maxEntries = 10_000
	maxItems   = 10_000
	// atRoot is the Parent of an entry that is in no table.
	atRoot = -1
)

// Entry is a table header, or a key with its value.
type Entry struct {
	Path Path
	// Offset and end enclose a pair, or the key in a header's brackets.
	Offset, end int
	// Parent is the index of the header or inline table that holds a pair, or -1.
	Parent int
	// Value has the kind Table or ArrayTable for a header.
	Value Value
}

// IsHeader reports whether the entry is a [table] or [[table]] line.
func (e Entry) IsHeader() bool {
	return e.Value.Kind == unstable.Table || e.Value.Kind == unstable.ArrayTable
}

// Value is a TOML value and its place in the text.
type Value struct {
	Kind   unstable.Kind
	Text   string // of a scalar, with any quoting undone
	Source string // as written
	Offset int
	Items  []Value // of an array, without items of their own
	Fields []Entry // of an inline table, by their paths within it
}

// IsTable reports whether the value is one table, under a header or inline.
func (v Value) IsTable() bool { return v.Kind == unstable.Table || v.Kind == unstable.InlineTable }

// Document is a parsed text.
type Document struct {
	// Entries are in the text's order. Those in an inline table follow the table's own.
	Entries []Entry
	text    string // after WithLineFeeds
}

// WithLineFeeds replaces each lone carriage return, which TOML forbids. That changes no offset.
var WithLineFeeds = strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace

// Parse checks only the syntax. Its error is an *Error.
func Parse(text string) (Document, error) {
	d := Document{text: WithLineFeeds(text)}
	var parser unstable.Parser
	parser.Reset([]byte(d.text))
	table := atRoot
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := d.addPair(table, node); err != nil {
				return d, err
			}
			continue
		}
		header, err := d.keyOf(atRoot, node)
		if err != nil {
			return d, err
		}
		header.Value = Value{Kind: node.Kind, Offset: header.Offset}
		d.Entries, table = append(d.Entries, header), len(d.Entries)
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		offset := len(text)
		if len(syntax.Highlight) > 0 {
			offset = int(parser.Range(syntax.Highlight).Offset)
		}
		return d, Errorf(offset, "not valid TOML: %s%s", syntax.Message, syntaxHint(d.text, offset))
	}
	return d, nil
}

// keyOf returns an entry that has only a node's key.
func (d *Document) keyOf(parent int, node *unstable.Node) (Entry, error) {
	e := Entry{Path: slices.Clone(d.pathOf(parent)), Parent: parent}
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		if e.end == 0 {
			e.Offset = int(part.Raw.Offset)
		}
		e.end = int(part.Raw.Offset + part.Raw.Length)
		if e.Path = append(e.Path, string(part.Data)); len(e.Path) > maxDepth {
			return e, Errorf(e.Offset, "keys nest more than %d deep; no setting does", maxDepth)
		}
	}
	if len(d.Entries) == maxEntries {
		return e, Errorf(e.Offset, "there are more keys than the limit of %d; is it the right file?", maxEntries)
	}
	return e, nil
}

func (d *Document) pathOf(table int) Path {
	if table == atRoot {
		return nil
	}
	return d.Entries[table].Path
}

func (d *Document) pair(parent int, pair *unstable.Node) (Entry, error) {
	e, err := d.keyOf(parent, pair)
	if err != nil {
		return e, err
	}
	keyEnd := e.end
	e.end = int(pair.Raw.Offset + pair.Raw.Length)
	e.Value = valueOf(pair.Value(), strings.TrimLeft(d.text[keyEnd:e.end], " \t="))
	e.Value.Offset = e.end - len(e.Value.Source)
	return e, nil
}

func (d *Document) addPair(parent int, pair *unstable.Node) error {
	e, err := d.pair(parent, pair)
	if err != nil {
		return err
	}
	self, node := len(d.Entries), pair.Value()
	d.Entries = append(d.Entries, e)
	for children := node.Children(); children.Next(); {
		child := children.Node()
		if len(d.Entries[self].Value.Items) == maxItems {
			return Errorf(e.Offset, "%s has more items than the limit of %d; remove some", e.Path, maxItems)
		} else if node.Kind == unstable.Array {
			d.Entries[self].Value.Items = append(d.Entries[self].Value.Items, d.item(child))
		} else if err := d.addPair(self, child); err != nil {
			return err
		} else if field, err := d.pair(atRoot, child); err == nil {
			d.Entries[self].Value.Fields = append(d.Entries[self].Value.Fields, field)
		}
	}
	return nil
}

// item returns a member of an array. The Source of a table ends with its last pair.
func (d *Document) item(node *unstable.Node) Value {
	item := valueOf(node, d.text[node.Raw.Offset:node.Raw.Offset+node.Raw.Length])
	item.Offset = int(node.Raw.Offset)
	for pairs := node.Children(); node.Kind == unstable.InlineTable && pairs.Next(); {
		field, _ := d.pair(atRoot, pairs.Node()) // a key that nests too deep is unknown anyway
		item.Fields, item.Source = append(item.Fields, field), d.text[item.Offset:max(field.end, item.Offset)]
	}
	return item
}

// valueOf gives a multi-line string the same Text whichever line ends its file has.
func valueOf(node *unstable.Node, source string) Value {
	v := Value{Kind: node.Kind, Text: string(node.Data), Source: source}
	if v.Kind == unstable.String && strings.Contains(source, "\r\n") {
		if d, err := Parse("_=" + strings.ReplaceAll(source, "\r\n", "\n")); err == nil {
			v.Text = d.Entries[0].Value.Text
		}
	}
	return v
}

// syntaxHint names the fix for the most common mistakes.
func syntaxHint(text string, offset int) string {
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	_, written, isPair := strings.Cut(line, "=")
	written, _, _ = strings.Cut(written, "#")
	written = strings.TrimSpace(written)
	switch {
	case strings.ContainsRune(line, 0):
		return "; it holds a NUL, as a file of two encodings does; save it as UTF-8"
	case strings.ContainsAny(written, "“”‘’"):
		return `; use straight quotes (")`
	case strings.ContainsAny(line, "\u00a0\u200b\u202f\ufeff"):
		return "; the line holds an invisible character that is not a plain space; retype it"
	case !isPair:
		return "; a line holds [table], key = value or a # comment"
	case strings.EqualFold(written, "true"), strings.EqualFold(written, "false"):
		return "; write " + strings.ToLower(written)
	case written != "" && !strings.ContainsAny(written, `"'[{`):
		return fmt.Sprintf("; text needs quotes: %q", Excerpt(written))
	}
	return ""
}
