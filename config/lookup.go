package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2/unstable"
)

// lookUp finds the key that an entry sets, or nil if it only opens a known table.
func lookUp(e entry) (*key, error) {
	name := dotted(e.path)
	for i, k := range schema {
		switch {
		case !strings.EqualFold(k.name, name):
		case e.value.kind == unstable.Table || e.value.kind == unstable.ArrayTable:
			return nil, fmt.Errorf("%s is a setting, not a table; write it as key = value", k.name)
		default:
			return &schema[i], nil
		}
	}
	keys := keysUnder(name)
	switch {
	case strings.EqualFold(name, "running"):
		return nil, errors.New("running is not kept in this file; use `rd start` and `rd stop`")
	case len(keys) == 0:
		return nil, fmt.Errorf("unknown key %s; %s", excerpt(name), suggestion(name))
	case e.value.kind == unstable.ArrayTable:
		return nil, fmt.Errorf("%s is one table, not a list of them; write [%[1]s]", name)
	case !e.value.isTable():
		return nil, fmt.Errorf("%s is a table, not a setting; its keys are %s", name, strings.Join(keys, ", "))
	}
	return nil, nil
}

// dotted quotes a part that holds a dot, so that "vm.cpus" is not taken for vm.cpus.
func dotted(path []string) string {
	parts := slices.Clone(path)
	for i, part := range parts {
		if part == "" || strings.ContainsAny(part, ". \t\n") {
			parts[i] = fmt.Sprintf("%q", part)
		}
	}
	return strings.Join(parts, ".")
}

func keysUnder(table string) []string {
	var names []string
	for _, k := range schema {
		if strings.HasPrefix(strings.ToLower(k.name), strings.ToLower(table)+".") {
			names = append(names, k.name)
		}
	}
	return names
}

// suggestion names the nearest key or table, or else what there is.
func suggestion(name string) string {
	name = strings.ToLower(excerpt(name))
	lastPart := func(s string) string { return s[strings.LastIndexByte(s, '.')+1:] }
	var tables []string
	nearest, least := "", max(len(lastPart(name))/3, 2)+1
	for _, k := range schema {
		table, _, _ := strings.Cut(k.name, ".")
		if !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
		for _, candidate := range []string{k.name, table} {
			lower := strings.ToLower(candidate)
			// The second measure finds a key that is under the wrong table, or under none.
			distance := min(levenshtein.ComputeDistance(name, lower), 1+levenshtein.ComputeDistance(lastPart(name), lastPart(lower)))
			if distance < least {
				nearest, least = candidate, distance
			}
		}
	}
	if nearest != "" {
		return fmt.Sprintf("did you mean %s?", nearest)
	}
	if table, _, _ := strings.Cut(name, "."); len(keysUnder(table)) > 0 {
		return "that table has " + strings.Join(keysUnder(table), ", ")
	}
	return "the tables are " + strings.Join(tables, ", ")
}
