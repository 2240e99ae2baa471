package ui

import (
	"fmt"
	"io"
	"strings"
)

const (
	clearToLineEnd = "\x1b[K"
	noWrap         = "\x1b[?7l"
	wrap           = "\x1b[?7h"
)

// Screen redraws a whole terminal, and restores its content at Close.
type Screen struct{ to io.Writer }

// OpenScreen switches to the alternate screen and hides the cursor.
func OpenScreen(to io.Writer) *Screen {
	fmt.Fprint(to, "\x1b[?1049h\x1b[?25l"+noWrap)
	return &Screen{to}
}

// Draw shows a text. It overwrites the screen, because clearing it would flicker.
func (s *Screen) Draw(text string) {
	fmt.Fprint(s.to, "\x1b[H"+strings.ReplaceAll(text, "\n", clearToLineEnd+"\n")+"\x1b[J")
}

// Close restores the terminal.
func (s *Screen) Close() { fmt.Fprint(s.to, wrap+"\x1b[?25h\x1b[?1049l") }
