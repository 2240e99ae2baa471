package tomledit

import (
	"encoding/json"
	"strings"
)

// Quote returns a string literal that TOML and JSON read alike.
func Quote(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return strings.NewReplacer("\n", "", "\x7f", `\u007f`).Replace(out.String())
}
