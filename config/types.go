package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/pelletier/go-toml/v2/unstable"

	"example.com/rd/config/internal/tomledit"
)

// valueType says how one type of setting is parsed, shown and described.
type valueType[T any] struct {
	// The errors of parse complete the sentence "key = value ...".
	parse   func(tomledit.Value) (T, error)
	show    func(T) Value
	allowed string
	choices []string
	schema  jsonSchema
	form    form
}

// then returns the type with a further step, which may reject or normalize a parsed value.
func (t valueType[T]) then(step func(T) (T, error)) valueType[T] {
	parse := t.parse
	t.parse = func(v tomledit.Value) (T, error) {
		parsed, err := parse(v)
		if err != nil {
			return parsed, err
		}
		return step(parsed)
	}
	return t
}

// unquoted shows a number or a boolean, which TOML and JSON write alike.
func unquoted[T int | bool](v T) Value {
	text := fmt.Sprint(v)
	return Value{Plain: text, TOML: text, JSON: []byte(text)}
}

func integer(lowest, highest int) valueType[int] {
	allowed := fmt.Sprintf("a whole number from %d to %d", lowest, highest)
	return valueType[int]{
		allowed: allowed, schema: jsonSchema{Type: "integer", Minimum: &lowest, Maximum: &highest}, show: unquoted[int],
		parse: func(v tomledit.Value) (int, error) {
			base := 10
			if v.Kind == unstable.Integer {
				base = 0 // TOML has 0x10 and 1_000, but no octal by a leading zero
			}
			n, err := strconv.ParseInt(strings.TrimSpace(v.Text), base, 64)
			if err != nil || n < int64(lowest) || n > int64(highest) {
				return 0, errors.New("is not " + allowed)
			}
			return int(n), nil
		},
	}
}

func boolean() valueType[bool] {
	words := word("true", "false")
	return valueType[bool]{
		allowed: words.allowed, choices: words.choices, schema: jsonSchema{Type: "boolean"}, show: unquoted[bool],
		parse: func(v tomledit.Value) (bool, error) {
			chosen, err := words.parse(v)
			return chosen == "true", err
		},
	}
}

func word[T ~string](choices ...T) valueType[T] {
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	allowed := strings.Join(names, ", ")
	return valueType[T]{
		allowed: allowed, choices: names, schema: jsonSchema{Type: "string", Enum: names}, show: quoted[T],
		parse: func(v tomledit.Value) (T, error) {
			for _, choice := range choices {
				if strings.EqualFold(strings.TrimSpace(v.Text), string(choice)) {
					return choice, nil
				}
			}
			return "", errors.New("is not allowed; write one of: " + allowed)
		},
	}
}

// signal accepts a name with or without its SIG.
func signal() valueType[Signal] {
	t := word[Signal]("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGKILL")
	parse := t.parse
	t.parse = func(v tomledit.Value) (Signal, error) {
		v.Text = "sig" + strings.TrimPrefix(normalize(v.Text), "sig")
		return parse(v)
	}
	return t
}

var (
	bareNumber  = regexp.MustCompile(`^\+?[0-9_]+(\.[0-9]+)?$`)
	sizePattern = regexp.MustCompile(`^([0-9]{1,15}(?:\.[0-9]{1,9})?)([kmgt]?)(i?b?)$`)
)

// normalize drops letter case and every kind of space.
func normalize(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

// numberWithUnitSchema is all that an editor needs to check of a size or a duration.
var numberWithUnitSchema = jsonSchema{Type: "string", Pattern: `^\s*[0-9][0-9.]*\s*[A-Za-z]`}

// size reads every unit as a power of 1024, as Docker does: nobody means 3.7 GiB by "4 GB" of memory.
func size(lowest, highest, step Size, usualUnit string) valueType[Size] {
	allowed := fmt.Sprintf("a size from %s to %s", lowest, highest)
	return valueType[Size]{
		allowed: allowed, schema: numberWithUnitSchema, show: func(s Size) Value { return quoted(s.String()) },
		parse: func(v tomledit.Value) (Size, error) {
			text := normalize(v.Text)
			if bareNumber.MatchString(text) {
				return 0, errors.New("has no unit; write " + cmp.Or(withUnits(text, lowest, highest), allowed))
			}
			parts := sizePattern.FindStringSubmatch(text)
			if parts == nil {
				return 0, fmt.Errorf("is not a size; write a number and a unit, such as %q", "4"+usualUnit)
			}
			bytes, err := units.RAMInBytes(parts[1] + parts[2])
			if err != nil || Size(bytes) < lowest || Size(bytes) > highest {
				return 0, errors.New("is not " + allowed)
			}
			return Size(bytes) / step * step, nil
		},
	}
}

// withUnits lists the sizes within a range that a bare number may stand for.
func withUnits(number string, lowest, highest Size) string {
	var sizes []string
	for _, unit := range []string{"B", "MiB", "GiB"} {
		size := strings.NewReplacer("_", "", "+", "").Replace(number) + unit
		if bytes, err := units.RAMInBytes(size); err == nil && Size(bytes) >= lowest && Size(bytes) <= highest {
			sizes = append(sizes, strconv.Quote(tomledit.Excerpt(size)))
		}
	}
	return strings.Join(sizes, " or ")
}

var timeWords = strings.NewReplacer(
	"hours", "h", "hour", "h", "minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"seconds", "s", "second", "s", "secs", "s", "sec", "s",
)

func duration(lowest, highest time.Duration) valueType[time.Duration] {
	allowed := fmt.Sprintf("a duration from %s to %s", FormatDuration(lowest), FormatDuration(highest))
	return valueType[time.Duration]{
		allowed: allowed, schema: numberWithUnitSchema, show: func(d time.Duration) Value { return quoted(FormatDuration(d)) },
		parse: func(v tomledit.Value) (time.Duration, error) {
			text := normalize(v.Text)
			if bareNumber.MatchString(text) {
				return 0, fmt.Errorf("has no unit; write %q or %q", tomledit.Excerpt(text)+"s", tomledit.Excerpt(text)+"m")
			}
			d, err := time.ParseDuration(timeWords.Replace(text))
			if err != nil {
				return 0, errors.New(`is not a duration; write a number and a unit, such as "30s" or "5m"`)
			}
			if d < lowest || d > highest {
				return 0, errors.New("is not " + allowed)
			}
			return d, nil
		},
	}
}

// orNever also accepts "never", which stands for a duration of 0.
func orNever(t valueType[time.Duration]) valueType[time.Duration] {
	const never = "never"
	parse, show := t.parse, t.show
	t.allowed, t.choices = t.allowed+", or "+never, []string{never}
	t.schema.Pattern += "|^" + never + "$"
	t.parse = func(v tomledit.Value) (time.Duration, error) {
		if normalize(v.Text) == never {
			return 0, nil
		}
		d, err := parse(v)
		if err != nil {
			err = fmt.Errorf("%w; %q turns it off", err, never)
		}
		return d, err
	}
	t.show = func(d time.Duration) Value {
		if d == 0 {
			return quoted(never)
		}
		return show(d)
	}
	return t
}

// FormatDuration writes a duration as a person would: 5m, not 5m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
