// Package bootlog marks each boot in the logs that a VM writes, and reads from them why it ended.
package bootlog

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"example.com/rd/config/paths"
	"example.com/rd/lima/internal/backend"
)

// bootMark begins each boot's part of the logs.
const bootMark = "--- rd: boot at "

// Begin opens a log for appending, and marks the start of a boot in it.
func Begin(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		fmt.Fprintf(file, "\n%s%s\n", bootMark, time.Now().Format(time.RFC3339))
	}
	return file, err
}

var terminalCodes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P][^\a\x1b]*(\a|\x1b\\)?|.)`)

// LastLines returns the end of the latest boot's part of a log, without control characters.
func LastLines(path string, count int) []string {
	text := readEnd(path+".1") + readEnd(path)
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
	const limit = 32 << 10
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-limit, io.SeekEnd) // a shorter file is read whole
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(data)
}

// KernelPanicked is the cause that is given for a kernel panic.
const KernelPanicked = "the guest's kernel panicked"

const (
	// longestReport is how many of the console's last lines are searched for a panic, and maxKept how many of its report are kept.
	longestReport = 200
	maxKept       = 100
)

var (
	panicLine   = regexp.MustCompile(`Kernel panic - not syncing: (.*)`)
	oopsLine    = regexp.MustCompile(`Oops: [^:\[\n]*\w`)
	reportStart = regexp.MustCompile(`Kernel panic - |Oops: |\bBUG: |kernel BUG at |Unable to handle kernel `)
)

// PanicOr returns the kernel panic at the end of the console, or else the given cause. QEMU mistakes a panic
// for a reboot until the guest has loaded pvpanic, and on arm64 always.
func PanicOr(dirs paths.Paths, cause string) string {
	console := strings.Join(LastLines(dirs.Log(paths.SerialLog), longestReport), "\n")
	reason := panicLine.FindStringSubmatch(console)
	if reason == nil {
		return cause
	}
	if oops := oopsLine.FindString(console); oops != "" {
		return fmt.Sprintf("%s (%s, after %s)", KernelPanicked, reason[1], oops)
	}
	return fmt.Sprintf("%s (%s)", KernelPanicked, reason[1])
}

// Ended returns the error for a guest that has ended, with the last lines of its console.
func Ended(dirs paths.Paths, cause string) *backend.Ended {
	const shown = 25
	lines := LastLines(dirs.Log(paths.SerialLog), longestReport)
	end := &backend.Ended{Cause: cause, Console: lines[max(len(lines)-shown, 0):]}
	if at := slices.IndexFunc(lines, panicLine.MatchString); at >= 0 {
		// An oops comes before its panic, but so may the report of something that the kernel survived.
		report := lines[max(at-maxKept+1, 0):]
		report = report[slices.IndexFunc(report, reportStart.MatchString):]
		end.Panic = report[:min(len(report), maxKept)]
	}
	return end
}
