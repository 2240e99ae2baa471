package config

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
	// maxEntries bounds the work that one file can cause.
	maxEntries = 10_000
)

// entry is a table header or a key with its value, with its place in the text.
// go-toml's decoder has no places for valid TOML, and folds letter case silently.
type entry struct {
	path Path
	// offset and end enclose a pair, or the key in a header's brackets.
	offset, end int
	// within is the index of the header or inline table that holds a pair, or atRoot.
	within int
	value  value // of kind Table or ArrayTable for a header
}

const atRoot = -1

func (e entry) isHeader() bool {
	return e.value.kind == unstable.Table || e.value.kind == unstable.ArrayTable
}

type value struct {
	kind   unstable.Kind
	text   string // of a scalar, with any quoting undone
	source string // as written
	offset int
	items  []value // of an array, without items of their own
	fields []entry // of an inline table, by their paths within it
}

func (v value) isTable() bool { return v.kind == unstable.Table || v.kind == unstable.InlineTable }

// document lists a text's entries in order. Those in an inline table follow the table's own.
type document struct {
	// text has a line feed for each lone carriage return, which TOML forbids. No offset changes by that.
	text    string
	entries []entry
}

func withLineFeeds(text string) string {
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text)
}

func parseDocument(text string) (*document, *Error) {
	d := &document{text: withLineFeeds(text)}
	var parser unstable.Parser
	parser.Reset([]byte(d.text))
	table := atRoot
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := d.addPair(table, node); err != nil {
				return nil, err
			}
			continue
		}
		header, err := d.keyOf(atRoot, node)
		if err != nil {
			return nil, err
		}
		header.value = value{kind: node.Kind, offset: header.offset}
		d.entries, table = append(d.entries, header), len(d.entries)
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		offset := len(text)
		if len(syntax.Highlight) > 0 {
			offset = int(parser.Range(syntax.Highlight).Offset)
		}
		return nil, errorAt(text, offset, "not valid TOML: "+syntax.Message+syntaxHint(d.text, offset))
	}
	return d, nil
}

// keyOf returns the entry that a node's key begins, as far as the key's end.
func (d *document) keyOf(within int, node *unstable.Node) (entry, *Error) {
	e := entry{path: slices.Clone(d.pathOf(within)), within: within}
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		if e.end == 0 {
			e.offset = int(part.Raw.Offset)
		}
		e.end = int(part.Raw.Offset + part.Raw.Length)
		if e.path = append(e.path, string(part.Data)); len(e.path) > maxDepth {
			return e, errorAt(d.text, e.offset, fmt.Sprintf("keys nest more than %d deep; no setting does", maxDepth))
		}
	}
	if len(d.entries) == maxEntries {
		return e, errorAt(d.text, e.offset, fmt.Sprintf("there are more keys than the limit of %d; is it the right file?", maxEntries))
	}
	return e, nil
}

func (d *document) pathOf(table int) Path {
	if table == atRoot {
		return nil
	}
	return d.entries[table].path
}

func (d *document) pair(within int, pair *unstable.Node) (entry, *Error) {
	e, err := d.keyOf(within, pair)
	if err != nil {
		return e, err
	}
	keyEnd := e.end
	e.end = int(pair.Raw.Offset + pair.Raw.Length)
	e.value = valueOf(pair.Value(), strings.TrimLeft(d.text[keyEnd:e.end], " \t="))
	e.value.offset = e.end - len(e.value.source)
	return e, nil
}

func (d *document) addPair(within int, pair *unstable.Node) *Error {
	e, err := d.pair(within, pair)
	if err != nil {
		return err
	}
	self, node := len(d.entries), pair.Value()
	d.entries = append(d.entries, e)
	for children := node.Children(); children.Next(); {
		child := children.Node()
		if node.Kind == unstable.Array {
			d.entries[self].value.items = append(d.entries[self].value.items, d.item(child))
		} else if err := d.addPair(self, child); err != nil {
			return err
		} else if field, err := d.pair(atRoot, child); err == nil {
			d.entries[self].value.fields = append(d.entries[self].value.fields, field)
		}
	}
	return nil
}

// item is a member of an array. The source of a table ends with its last pair.
func (d *document) item(node *unstable.Node) value {
	item := valueOf(node, d.text[node.Raw.Offset:node.Raw.Offset+node.Raw.Length])
	item.offset = int(node.Raw.Offset)
	for pairs := node.Children(); node.Kind == unstable.InlineTable && pairs.Next(); {
		field, _ := d.pair(atRoot, pairs.Node()) // a key that nests too deep is unknown anyway
		item.fields, item.source = append(item.fields, field), d.text[item.offset:max(field.end, item.offset)]
	}
	return item
}

// valueOf makes a text of several lines the same whichever line ends its file has.
func valueOf(node *unstable.Node, source string) value {
	v := value{kind: node.Kind, text: string(node.Data), source: source}
	if v.kind == unstable.String && strings.Contains(source, "\r\n") {
		if d, err := parseDocument("_=" + strings.ReplaceAll(source, "\r\n", "\n")); err == nil {
			v.text = d.entries[0].value.text
		}
	}
	return v
}

// syntaxHint names the fix for the commonest slips.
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
		return fmt.Sprintf("; text needs quotes: %q", excerpt(written))
	}
	return ""
}
