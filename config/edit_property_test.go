package config

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"gotest.tools/v3/assert"

	"example.com/rd/config/internal/tomledit"
)

// sampleValues are written as `rd set` takes them and as a decoder prints them. Those with quotes are text.
var sampleValues = map[string][]string{
	"vm.cpus":             {"1", "17", "255"},
	"vm.memory":           {`"2GiB"`, `"1536MiB"`},
	"network.outbound":    {"true", "false"},
	"logs.keep":           {"0", "1000"},
	"supervisor.period":   {`"1m30s"`, `"2h"`},
	"processes.a.dir":     sampleTexts,
	"processes.a.env.one": sampleTexts,
	"processes.a.env.two": sampleTexts,
	"processes.b.dir":     sampleTexts,
}

var sampleTexts = []string{`"x"`, `"a, b = {c}"`, `"]\n[vm] # '"`, `"\" $(id) \\"`, `"é 日本"`}

// generator writes a model as TOML, in a random mix of the styles that people use.
type generator struct {
	*rand.Rand
	comments int
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (a *generator) lineEnd() string {
	a.comments++
	return oneOf(a.Rand, "\n", " \n\n", fmt.Sprintf(" # c%d, x = [y]\n", a.comments), fmt.Sprintf("\n\t# c%d }\n", a.comments))
}

func (a *generator) key(parts []string) string {
	var written []string
	for _, part := range parts {
		if part != "one" && part != "two" {
			part = oneOf(a.Rand, part, part, part, strings.ToUpper(part))
		}
		written = append(written, fmt.Sprintf(oneOf(a.Rand, "%s", "%s", `"%s"`, "'%s'"), part))
	}
	return strings.Join(written, oneOf(a.Rand, ".", " . "))
}

// table returns the pairs that a table holds itself, and the sections that must follow them.
func (a *generator) table(model map[string]string, prefix, header string, inline bool) (pairs []string, sections string) {
	children := map[string]bool{}
	for key := range model {
		if rest, under := strings.CutPrefix(key, prefix); under {
			children[strings.Split(rest, ".")[0]] = true
		}
	}
	names := slices.Sorted(maps.Keys(children))
	a.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	for _, name := range names {
		key, equals := a.key([]string{name}), oneOf(a.Rand, " = ", "=", "\t=  ")
		if value, isSetting := model[prefix+name]; isSetting {
			pairs = append(pairs, key+equals+value)
			continue
		}
		style := a.IntN(3)
		inner, after := a.table(model, prefix+name+".", header+key+".", inline || style == 0)
		switch {
		case style == 0:
			gap := oneOf(a.Rand, "", " ", a.lineEnd())
			pairs = append(pairs, key+equals+"{"+gap+strings.Join(inner, ","+oneOf(a.Rand, "", " ", "\n "))+oneOf(a.Rand, "", " ", ",\n")+"}")
		case style == 1 || inline:
			for _, pair := range inner {
				pairs = append(pairs, key+"."+pair)
			}
		default:
			sections += fmt.Sprintf(oneOf(a.Rand, "[%s]", " [ %s ]"), header+key) + a.lineEnd() + a.lines(inner)
		}
		sections += after
	}
	return pairs, sections
}

func (a *generator) lines(pairs []string) (text string) {
	for _, pair := range pairs {
		text += oneOf(a.Rand, "", "  ") + pair + a.lineEnd()
	}
	return text
}

// decodeFlat returns what go-toml's decoder, which shares no code with the editor, finds in a text.
func decodeFlat(t *testing.T, text string) map[string]string {
	t.Helper()
	var root map[string]any
	assert.NilError(t, toml.Unmarshal([]byte(text), &root), text)
	found := map[string]string{}
	var walk func(string, map[string]any)
	walk = func(prefix string, table map[string]any) {
		for name, v := range table {
			if inner, isTable := v.(map[string]any); isTable {
				walk(prefix+strings.ToLower(name)+".", inner)
			} else {
				found[prefix+strings.ToLower(name)] = fmt.Sprintf("%#v", v)
			}
		}
	}
	walk("", root)
	return found
}

// difference returns what lies between the bytes that two texts begin and end with.
func difference(before, after string) (removed, added string) {
	for before != "" && after != "" && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for before != "" && after != "" && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	return before, after
}

func isSubsequence(part, whole string) bool {
	for i := 0; i < len(whole) && part != ""; i++ {
		part = strings.TrimPrefix(part, whole[i:i+1])
	}
	return part == ""
}

func TestAnySequenceOfSetsMeansWhatWasSetAndKeepsEveryOtherByte(t *testing.T) {
	keys, comments := slices.Sorted(maps.Keys(sampleValues)), regexp.MustCompile(`# c\d+[^\r\n]*`)
	for seed := range uint64(200) {
		a := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		model := map[string]string{"processes.a.command": `"x"`, "processes.b.command": `"y"`}
		for _, key := range keys {
			if a.IntN(2) == 0 {
				model[key] = oneOf(a.Rand, sampleValues[key]...)
			}
		}
		pairs, sections := a.table(model, "", "", false)
		newline := oneOf(a.Rand, "\n", "\r\n")
		text := strings.ReplaceAll(strings.TrimSuffix(a.lines(pairs)+sections, oneOf(a.Rand, "", "\n")), "\n", newline)

		for range 12 {
			key := oneOf(a.Rand, keys...)
			old, literal, plain := model[key], oneOf(a.Rand, sampleValues[key]...), ""
			if a.IntN(3) == 0 {
				literal = ""
				delete(model, key)
			} else {
				d, _ := tomledit.Parse("_=" + literal)
				model[key], plain = literal, d.Entries[0].Value.Text
			}
			source, _, err := set(text, key+"="+plain)
			next := string(source.Data)
			step := fmt.Sprintf("seed %d: %s=%s turned\n%s\ninto\n%s", seed, key, literal, text, next)
			assert.NilError(t, err, step)
			assert.Assert(t, maps.Equal(decodeFlat(t, next), model), step)
			assert.Assert(t, slices.Equal(comments.FindAllString(next, -1), comments.FindAllString(text, -1)), step)
			assert.Equal(t, strings.Count(next, newline), strings.Count(next, "\n"), step)

			removed, added := difference(text, next)
			switch {
			case old == literal:
				assert.Equal(t, next, text, step)
			case old == "":
				assert.Equal(t, removed, "", step)
			case literal != "":
				assert.Assert(t, strings.Contains(old, removed) && strings.Contains(literal, added), step)
			default:
				// Beside the pair, only its comma and its white space may go.
				const punctuation = " \t\r\n,.='\""
				letters := func(s string) (n int) {
					return len(strings.Map(func(r rune) rune {
						if strings.ContainsRune(punctuation, r) {
							return -1
						}
						return r
					}, s))
				}
				assert.Assert(t, isSubsequence(next, text) && letters(text)-letters(next) <= letters(key+old), step)
			}
			text = next
		}
	}
}
