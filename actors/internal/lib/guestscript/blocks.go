package guestscript

import (
	"bufio"
	"io"
	"iter"
	"strings"
)

// maxLine bounds what a guest can make the daemon hold.
const maxLine = 8 << 20

// Blocks yields the lines before each empty one.
func Blocks(output io.Reader) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		lines := bufio.NewScanner(output)
		lines.Buffer(nil, maxLine)
		var block []string
		for lines.Scan() {
			if line := strings.TrimSpace(lines.Text()); line != "" {
				block = append(block, line)
			} else if yield(block) {
				block = nil
			} else {
				return
			}
		}
	}
}
