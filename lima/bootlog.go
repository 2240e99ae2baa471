package lima

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode"

	"example.com/rd/config/paths"
)

// bootMark begins each boot's part of the logs that QEMU writes.
const bootMark = "--- rd: boot at "

func (i *Instance) beginLog(name paths.LogName) (*os.File, error) {
	file, err := os.OpenFile(i.paths.Log(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		fmt.Fprintf(file, "\n%s%s\n", bootMark, time.Now().Format(time.RFC3339))
	}
	return file, err
}

var terminalCodes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P][^\a\x1b]*(\a|\x1b\\)?|.)`)

// lastLines returns the end of the latest boot's part of a log, fit to print.
func (i *Instance) lastLines(name paths.LogName, count int) []string {
	text := readEnd(i.paths.Log(name)+".1") + readEnd(i.paths.Log(name))
	if mark := strings.LastIndex(text, bootMark); mark >= 0 {
		_, text, _ = strings.Cut(text[mark:], "\n")
	}
	var lines []string
	for line := range strings.Lines(terminalCodes.ReplaceAllString(text, "")) {
		line = strings.TrimSpace(strings.Map(func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return ' '
		}, line))
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(len(lines)-count, 0):]
}

func readEnd(path string) string {
	const most = 32 << 10
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-most, io.SeekEnd) // a shorter file is read whole
	data, _ := io.ReadAll(io.LimitReader(file, most))
	return string(data)
}

const kernelPanicked = "the guest's kernel panicked"

var (
	panicLine = regexp.MustCompile(`Kernel panic - not syncing: (.*)`)
	oopsLine  = regexp.MustCompile(`Oops: [^:\[\n]*\w`)
)

// panicOr returns the panic that ends the console, or else the given cause. QEMU takes a panic
// for a reboot until the guest has loaded pvpanic, and on arm64 always.
func (i *Instance) panicOr(cause string) string {
	const longestReport = 200
	console := strings.Join(i.lastLines(paths.SerialLog, longestReport), "\n")
	reason := panicLine.FindStringSubmatch(console)
	if reason == nil {
		return cause
	}
	if oops := oopsLine.FindString(console); oops != "" {
		return fmt.Sprintf("%s (%s, after %s)", kernelPanicked, reason[1], oops)
	}
	return fmt.Sprintf("%s (%s)", kernelPanicked, reason[1])
}

// Ended is the crash of a guest or its QEMU.
type Ended struct {
	Cause string
	// Console holds the last lines that the guest printed.
	Console []string
}

func (e *Ended) Error() string { return e.Cause }

func (i *Instance) ended(cause string) *Ended {
	return &Ended{Cause: cause, Console: i.lastLines(paths.SerialLog, 25)}
}
