package config

import (
	"fmt"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A setting of the form "tables" is one value, though a file may spread it over several [[headers]].

func isListOfTables(path Path) bool {
	_, k, _ := resolve(path)
	return k != nil && k.form == tables
}

// gathered returns the entries, with those headers and their pairs as one entry that has a list.
func (d *document) gathered() (entries []entry) {
	lists := map[string]int{}
	var items *[]value
	for i, e := range d.entries {
		if e.isHeader() {
			items = nil
		}
		switch {
		case e.value.kind == unstable.ArrayTable && isListOfTables(e.path):
			name := e.path.folded().String()
			if _, begun := lists[name]; !begun {
				lists[name] = len(entries)
				e.value = value{kind: unstable.Array, source: "[...]", offset: e.offset}
				entries = append(entries, e)
			}
			items = &entries[lists[name]].value.items
			*items = append(*items, value{kind: unstable.InlineTable, offset: d.entries[i].offset})
		case items == nil:
			entries = append(entries, e)
		case d.entries[e.within].isHeader():
			e.path = e.path[len(d.pathOf(e.within)):]
			last := &(*items)[len(*items)-1]
			last.fields = append(last.fields, e)
		}
	}
	return entries
}

// setTables keeps a list that is written as one pair so, and otherwise writes a header for each table.
func (ed *editor) setTables(s Setting) *Error {
	entries := ed.gathered()
	if i := slices.IndexFunc(entries, func(e entry) bool { return s.Path.Holds(e.path) }); i >= 0 && s.isValueOf(entries[i]) {
		return nil
	}
	if slices.ContainsFunc(ed.entries, func(e entry) bool { return !e.isHeader() && slices.Equal(e.path.folded(), s.Path.folded()) }) {
		return ed.set(s)
	}
	if err := ed.apply(edit{path: s.Path}); err != nil {
		return err
	}
	newline := newlineOf(ed.text)
	list, problem := parseDocument("_=" + ed.encodable(s.Value.TOML))
	if problem != nil {
		return problem
	}
	items := list.entries[0].value.items
	if len(items) == 0 {
		// A pair of the root table must come before every header.
		return ed.splice(0, 0, fmt.Sprintf("%s = []%s", s.Path, newline))
	}
	for _, item := range items {
		lines := []string{fmt.Sprintf("[[%s]]", s.Path)}
		for _, field := range item.fields {
			lines = append(lines, fmt.Sprintf("%s = %s", field.path, field.value.source))
		}
		if err := ed.appendLines(newline, lines...); err != nil {
			return err
		}
	}
	return nil
}
