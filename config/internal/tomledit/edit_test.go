package tomledit

import (
	"errors"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// The tests of package config run the editor on random files, through `rd set`. These cover its own contract.

func TestFoldDecidesWhichKeysAreTheSame(t *testing.T) {
	exact := func(p Path) Path { return p }
	lower := func(p Path) Path { return strings.Split(strings.ToLower(p.String()), ".") }
	for want, fold := range map[string]func(Path) Path{"[t]\nKEY = 1\nkey = 2\n": exact, "[t]\nKEY = 2\n": lower} {
		ed, err := NewEditor("[t]\nKEY = 1\n", fold)
		assert.NilError(t, err)
		assert.NilError(t, ed.Set(Path{"t", "key"}, "2"))
		assert.Equal(t, ed.Text(), want)
	}
}

func TestRemoveKeepsTheTablesAroundAKeptKey(t *testing.T) {
	ed, err := NewEditor("[t]\na = 1 # why\nb = {c = 2, d = 3}\n[t.e]\n[u]\n", func(p Path) Path { return p })
	assert.NilError(t, err)
	assert.NilError(t, ed.Remove(Path{"t"}, []Path{{"t", "b", "d"}}))
	assert.Equal(t, ed.Text(), "[t]\n# why\nb = {d = 3}\n[u]\n")
}

func TestAnErrorsPositionCountsCharactersWithAnyLineEnd(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n", "\r"} {
		text := "a = 1" + newline + "'é' = ?"
		_, err := Parse(text)
		problem, ok := errors.AsType[*Error](err)
		assert.Assert(t, ok)
		line, column := Position(text, problem.Offset)
		assert.Equal(t, [2]int{line, column}, [2]int{2, 7}, "%q", newline)
	}
}
