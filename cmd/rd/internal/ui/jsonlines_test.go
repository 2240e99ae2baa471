package ui

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestJSONLinesKeepsLinesOfAnyLengthWhole(t *testing.T) {
	lines := []string{"", `a "b" <c>`, "50%\r100%"}
	for shift := range 5 {
		lines = append(lines, strings.Repeat("x", shift)+strings.Repeat("😀", maxPart), strings.Repeat("x", maxPart-2+shift))
	}
	var want bytes.Buffer
	for _, line := range lines {
		assert.NilError(t, json.NewEncoder(&want).Encode(map[string]string{"line": line}))
	}
	for _, text := range []string{strings.Join(lines, "\n"), strings.Join(lines, "\r\n") + "\r\n"} {
		var got bytes.Buffer
		assert.NilError(t, JSONLines(&got, strings.NewReader(text)))
		assert.Assert(t, got.String() == want.String())
	}
}

func TestJSONLinesWritesALongLineBeforeItsEnd(t *testing.T) {
	text, log := io.Pipe()
	output, to := io.Pipe()
	defer log.Close()
	defer output.Close()
	go func() { _, _ = log.Write(bytes.Repeat([]byte("x"), 4*maxPart)) }()
	go func() { _ = JSONLines(to, text) }()
	_, err := io.CopyN(io.Discard, output, 2*maxPart)
	assert.NilError(t, err)
}
