package config

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"example.com/rd/config/internal/tomledit"
)

// The types of setting that hold the user's own text.

func quoted[T ~string](text T) Value {
	literal := tomledit.Quote(string(text))
	return Value{Plain: string(text), TOML: literal, JSON: []byte(literal)}
}

// text also accepts a number or a boolean, so that PORT = 8080 needs no quotes.
func text() valueType[string] {
	return valueType[string]{
		allowed: "text", form: verbatim, show: quoted[string],
		schema: jsonSchema{AnyOf: []jsonSchema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}},
		parse: func(v tomledit.Value) (string, error) {
			switch {
			case v.Kind == unstable.Array || v.IsTable():
				return "", errors.New("is not text; put it in quotes")
			case strings.ContainsRune(v.Text, 0):
				return "", errors.New("holds a NUL, which no program can be given; remove it")
			}
			if n, err := strconv.ParseInt(v.Text, 0, 64); v.Kind == unstable.Integer && err == nil {
				return strconv.FormatInt(n, 10), nil // 8_080 and 0x10 mean nothing to most programs
			}
			return v.Text, nil
		},
	}
}

// listOf also accepts a single item as a list of one.
func listOf[T any](item valueType[T], allowed string) valueType[[]T] {
	return valueType[[]T]{
		allowed: allowed, form: list,
		schema: jsonSchema{AnyOf: []jsonSchema{{Type: "array", Items: &item.schema}, {Type: "string"}}},
		show: func(items []T) Value {
			var inTOML, inJSON []string
			for _, each := range items {
				shown := item.show(each)
				inTOML, inJSON = append(inTOML, shown.TOML), append(inJSON, string(shown.JSON))
			}
			literal := "[" + strings.Join(inTOML, ", ") + "]"
			return Value{Plain: literal, TOML: literal, JSON: []byte("[" + strings.Join(inJSON, ",") + "]")}
		},
		parse: func(v tomledit.Value) (items []T, err error) {
			if v.Kind != unstable.Array {
				only, err := item.parse(v)
				return []T{only}, err
			}
			for i, each := range v.Items {
				parsed, err := item.parse(each)
				if err != nil {
					return nil, fmt.Errorf("has an item, number %d, that %w", i+1, err)
				}
				items = append(items, parsed)
			}
			return items, nil
		},
	}
}

// command never splits a line into words, because only the user knows where they end.
func command() valueType[[]string] {
	t := listOf(text(), `a list, such as ["npm", "run", "dev"]`)
	parse := t.parse
	t.parse = func(v tomledit.Value) ([]string, error) {
		args, err := parse(v)
		switch {
		case err != nil:
		case len(args) == 0 || strings.TrimSpace(args[0]) == "":
			err = errors.New("names no program; write " + t.allowed)
		case v.Kind != unstable.Array && strings.ContainsAny(v.Text, " \t\r\n"):
			line := tomledit.Excerpt(v.Text)
			err = fmt.Errorf(`is one text, not a list of words; write %s or, for a shell, ["sh", "-c", %s]`, t.show(strings.Fields(line)).TOML, tomledit.Quote(line))
		}
		return args, err
	}
	return t
}

// needs is a set of names, in which neither order nor letter case matters.
func needs() valueType[[]string] {
	t := listOf(text(), "a list of names")
	t.choices = []string{NeedsEngine, NeedsKubernetes}
	return t.then(func(names []string) ([]string, error) {
		for i, name := range names {
			names[i] = strings.ToLower(strings.TrimSpace(name))
		}
		slices.Sort(names)
		return slices.Compact(names), nil
	})
}
