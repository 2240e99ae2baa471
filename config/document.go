package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// maxDepth is how deep keys and values may nest. No setting comes near it.
const maxDepth = 16

// entry is a table header or a key with its value, with its place in the text.
// go-toml's decoder has no places for valid TOML, and folds letter case silently.
type entry struct {
	path   []string
	offset int
	value  value // of kind Table or ArrayTable for a header
}

type value struct {
	kind   unstable.Kind
	text   string // of a scalar, with any quoting undone
	source string // as written
	offset int
}

func (v value) isTable() bool { return v.kind == unstable.Table || v.kind == unstable.InlineTable }

// document lists a text's entries in order. Those in an inline table follow the table's own.
type document struct {
	text    string
	entries []entry
}

func parseDocument(text string) (*document, *Error) {
	d := &document{text: text}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	var table []string
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := d.addPair(table, node); err != nil {
				return nil, err
			}
			continue
		}
		header, _, err := d.keyOf(nil, node)
		if err != nil {
			return nil, err
		}
		header.value = value{kind: node.Kind, offset: header.offset}
		d.entries, table = append(d.entries, header), header.path
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		offset := len(text)
		if len(syntax.Highlight) > 0 {
			offset = int(parser.Range(syntax.Highlight).Offset)
		}
		return nil, errorAt(text, offset, "not valid TOML: "+syntax.Message+syntaxHint(text, offset))
	}
	return d, nil
}

// keyOf returns the entry that a node's key begins, and where the key ends.
func (d *document) keyOf(table []string, node *unstable.Node) (e entry, end int, err *Error) {
	e.path = slices.Clone(table)
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		if end == 0 {
			e.offset = int(part.Raw.Offset)
		}
		end = int(part.Raw.Offset + part.Raw.Length)
		if e.path = append(e.path, string(part.Data)); len(e.path) > maxDepth {
			return e, end, errorAt(d.text, e.offset, fmt.Sprintf("keys nest more than %d deep; no setting does", maxDepth))
		}
	}
	return e, end, nil
}

func (d *document) addPair(table []string, pair *unstable.Node) *Error {
	e, keyEnd, err := d.keyOf(table, pair)
	if err != nil {
		return err
	}
	end := int(pair.Raw.Offset + pair.Raw.Length)
	source := strings.TrimLeft(d.text[keyEnd:end], " \t=")
	node := pair.Value()
	e.value = value{kind: node.Kind, text: string(node.Data), source: source, offset: end - len(source)}
	d.entries = append(d.entries, e)
	if node.Kind == unstable.InlineTable {
		for fields := node.Children(); fields.Next(); {
			if err := d.addPair(e.path, fields.Node()); err != nil {
				return err
			}
		}
	}
	return nil
}

// syntaxHint names the fix for the commonest slips.
func syntaxHint(text string, offset int) string {
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:offset], '\n')+1:], "\n")
	_, written, isPair := strings.Cut(line, "=")
	written, _, _ = strings.Cut(written, "#")
	written = strings.TrimSpace(written)
	switch {
	case strings.ContainsAny(written, "“”‘’"):
		return `; use straight quotes (")`
	case !isPair:
		return "; a line holds [table], key = value or a # comment"
	case strings.EqualFold(written, "true"), strings.EqualFold(written, "false"):
		return "; write " + strings.ToLower(written)
	case written != "" && !strings.ContainsAny(written, `"'[{`):
		return fmt.Sprintf("; text needs quotes: %q", excerpt(written))
	}
	return ""
}
