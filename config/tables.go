package config

import (
	"github.com/pelletier/go-toml/v2/unstable"

	"example.com/rd/config/internal/tomledit"
)

// A setting of the form "tables" is one value, though a file may spread it over several [[headers]].

func isListOfTables(path Path) bool {
	_, k, _ := resolve(path)
	return k != nil && k.form == tables
}

// groupTables returns the entries, with the [[headers]] of such a setting and their pairs merged into one entry that has a list.
func groupTables(all []tomledit.Entry) (entries []tomledit.Entry) {
	lists := map[string]int{}
	var items *[]tomledit.Value
	for _, e := range all {
		if e.IsHeader() {
			items = nil
		}
		switch {
		case e.Value.Kind == unstable.ArrayTable && isListOfTables(e.Path):
			name := fold(e.Path).String()
			if _, begun := lists[name]; !begun {
				lists[name] = len(entries)
				e.Value = tomledit.Value{Kind: unstable.Array, Source: "[...]", Offset: e.Offset}
				entries = append(entries, e)
			}
			items = &entries[lists[name]].Value.Items
			*items = append(*items, tomledit.Value{Kind: unstable.InlineTable, Offset: e.Offset})
		case items == nil:
			entries = append(entries, e)
		case all[e.Parent].IsHeader():
			e.Path = e.Path[len(all[e.Parent].Path):]
			last := &(*items)[len(*items)-1]
			last.Fields = append(last.Fields, e)
		}
	}
	return entries
}
