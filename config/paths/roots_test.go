package paths

import (
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// These folders hold what users have stored, so they never change.
func TestEachPlatformsFolders(t *testing.T) {
	home := t.TempDir()
	for goos, want := range map[string]string{
		"linux":   "/.config/rd, /.local/share/rd, /.local/state/rd/logs, /.cache/rd",
		"darwin":  "/Library/Application Support/rd, /Library/rd, /Library/Logs/rd, /Library/Caches/rd",
		"windows": "/AppData/Roaming/rd, /AppData/Local/rd/data, /AppData/Local/rd/logs, /AppData/Local/rd/cache",
	} {
		r, err := findRoots(goos, func(name string) string { return map[string]string{homeVariable(goos): home}[name] })
		assert.NilError(t, err)
		all := strings.Join([]string{r.config, r.data, r.logs, r.cache}, ", ")
		assert.Equal(t, filepath.ToSlash(strings.ReplaceAll(all, home, "")), want)
	}
}
