package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"gotest.tools/v3/assert"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rd.toml")
	assert.NilError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestNoFileAndEmptyTablesMeanTheDefaults(t *testing.T) {
	for _, path := range []string{filepath.Join(t.TempDir(), "none"), saved(t, ""), saved(t, "logs = {}\n[vm]\n[network]\n")} {
		file, err := Load(path)
		assert.NilError(t, err)
		assert.DeepEqual(t, file.Settings, Defaults())
	}
}

func TestDefaultsScaleWithTheHost(t *testing.T) {
	for _, tc := range []struct {
		hostCPUs, cpus     int
		hostMemory, memory Size
	}{{1, 1, 2 * GiB, GiB}, {2, 2, 8 * GiB, 2 * GiB}, {8, 4, 16 * GiB, 4 * GiB}, {64, 8, 256 * GiB, 8 * GiB}} {
		vm := defaultsFor(tc.hostCPUs, tc.hostMemory).VM
		assert.Equal(t, vm.CPUs, tc.cpus)
		assert.Equal(t, vm.Memory, tc.memory)
	}
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	want := Defaults()
	want.VM.CPUs, want.VM.Memory, want.VM.Accel = 3, 4*GiB, AccelSoftware
	want.Network.Outbound, want.Supervisor.Period = false, 90*time.Second
	for _, text := range []string{
		"[vm]\ncpus = 3\nmemory = \"4GiB\"\naccel = \"software\"\n[network]\noutbound = false\n[supervisor]\nperiod = \"90s\"",
		"vm.cpus=0x3\r\nvm.memory='4 GB'\r\nvm.accel='Software'\r\nnetwork.outbound='FALSE'\r\nsupervisor.period='1 min 30 sec'\r\n",
		"VM = {CPUs = \"3\", 'Memory' = \"4096MiB\", accel = '''software'''}\nnetwork = {outbound = false}\n[ \"supervisor\" ]\nperiod = '1.5M'",
		"vm = {cpus = +3, memory = \"4Gi\", accel = \"\\u0073oftware\"}\nnetwork . outbound = false # no\nsupervisor.period = '1m30s'",
	} {
		file, err := Parse("rd.toml", text)
		assert.NilError(t, err, text)
		assert.DeepEqual(t, file.Settings, want)
	}
}

var encodings = map[string]encoding.Encoding{
	"UTF-8":           unicode.UTF8,
	"UTF-8 marked":    unicode.UTF8BOM,
	"UTF-16LE marked": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
	"UTF-16BE marked": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	"UTF-16LE":        unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"UTF-16BE":        unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"UTF-32LE marked": utf32.UTF32(utf32.LittleEndian, utf32.UseBOM),
	"Windows-1252":    charmap.Windows1252,
}

func TestEncodings(t *testing.T) {
	const text = "# café\r\n[vm]\r\ncpus = 7\r\n"
	for name, enc := range encodings {
		content, err := enc.NewEncoder().String(text)
		assert.NilError(t, err)
		file, err := Load(saved(t, content))
		assert.NilError(t, err, name)
		assert.Equal(t, file.Text, text, name)
		assert.Equal(t, file.Settings.VM.CPUs, 7, name)
	}
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"[vm]\nmemory = 4":               `rd.toml:2:10: vm.memory = 4 has no unit; write "4GiB"`,
		"vm.memory = 512":                `write "512MiB" or "512GiB"`,
		"vm.memory = 4_096":              `write "4096MiB"`,
		"logs.maxSize = 10485760":        `write "10485760B"`,
		"vm.memory = 0":                  `write a size from 512MiB to 1TiB`,
		"[vm]\nmemory = \"lots\"":        `rd.toml:2:10: vm.memory = "lots" is not a size; write a number and a unit, such as "4GiB"`,
		"vm.memory = '1MiB'":             `rd.toml:1:13: vm.memory = '1MiB' is not a size from 512MiB to 1TiB`,
		"vm.disk = '999999999999999T'":   `is not a size from 1GiB to 8TiB`,
		"[vm]\nmemory = 4GiB":            `; text needs quotes: "4GiB"`,
		"vm.accel = “auto”":              `use straight quotes`,
		"vm.cpus = 0":                    `rd.toml:1:11: vm.cpus = 0 is not a whole number from 1 to 255`,
		"vm.cpus = [2]":                  `rd.toml:1:11: vm.cpus = [2] is not a whole number`,
		"vm.accel = 'kvm'":               `is not allowed; write one of: auto, hardware, software`,
		"network.outbound = 0":           `write one of: true, false`,
		"supervisor.period = 5":          `has no unit; write "5s" or "5m"`,
		"[vm]\ncpus = 1\nCPUS = 2":       `rd.toml:3:1: vm.cpus is already set on line 2; keep one of them`,
		"[vm]\n[logs]\n[vm]":             `rd.toml:3:2: not valid TOML`,
		"[vm]\n  cpu = 2":                `rd.toml:2:3: unknown key vm.cpu; did you mean vm.cpus?`,
		"outbound = false":               `unknown key outbound; did you mean network.outbound?`,
		"[netwrk]":                       `rd.toml:1:2: unknown key netwrk; did you mean network?`,
		"logs.verbosity = 1":             `that table has logs.maxSize, logs.keep`,
		"'vm.cpus' = 1":                  `unknown key "vm.cpus"; did you mean vm.cpus?`,
		"vm = 2":                         `vm is a table, not a setting; its keys are vm.cpus, vm.memory`,
		"[[vm]]":                         `vm is one table, not a list of them; write [vm]`,
		"[vm.cpus]":                      `vm.cpus is a setting, not a table`,
		"running = true":                 "use `rd start` and `rd stop`",
		"[vm":                            `rd.toml:1:3: not valid TOML`,
		strings.Repeat("a.", 99) + "a=1": `keys nest more than 16 deep`,
	} {
		_, err := Parse("rd.toml", text)
		assert.ErrorContains(t, err, want)
	}
}

func TestFilesThatCannotBeSettings(t *testing.T) {
	for path, want := range map[string]string{
		saved(t, strings.Repeat("#", int(MiB)+1)):     "larger than the limit of 1MiB",
		saved(t, "a = "+strings.Repeat("[", 500_000)): "nested more than",
		t.TempDir(): "not a regular file",
		saved(t, "# \xe9\nprocesses.a.command = ['x', 'café']"): ":2:29: this text may be misread",
		saved(t, "\ufeffprocesses.a.command = 'caf\xe9'"):       ":1:23: this text may be misread",
	} {
		_, err := Load(path)
		assert.ErrorContains(t, err, want)
	}
}

func TestStrayBytesInACommentDoNoHarm(t *testing.T) {
	file, err := Load(saved(t, "# \xe9 é\nprocesses.a.command = ['caf\\u00e9', # é\n\"caf\\u00e9\"]"))
	assert.NilError(t, err)
	assert.DeepEqual(t, file.Settings.Processes[0].Command, []string{`caf\u00e9`, "café"})
}

func TestAProgramGetsANumberInPlainDigits(t *testing.T) {
	file, err := Parse("rd.toml", "processes.a.command = ['x', 8_080, 0x10, '0x10', 1.10, true]")
	assert.NilError(t, err)
	assert.DeepEqual(t, file.Settings.Processes[0].Command, strings.Fields("x 8080 16 0x10 1.10 true"))
}
