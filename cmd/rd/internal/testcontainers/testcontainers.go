// Package testcontainers edits ~/.testcontainers.properties, from which the libraries
// for Java, Node and Go learn where the engine is when no variable says so.
//
// It edits lines and keeps every other byte. Java's rules allow several spellings of a
// value, but Node's library reads only the plain one, so rd writes and accepts only that.
package testcontainers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

const (
	// replacedPrefix turns a line of the user's into a comment, until Disable.
	replacedPrefix = "#rd-replaced "
	header         = "# `rd testcontainers disable` removes this line and the next two."
	// Java's library stores the strategy that it has found unless the file names it, and drops all comments as it does.
	strategy = "docker.client.strategy=org.testcontainers.dockerclient.EnvironmentAndSystemPropertyClientProviderStrategy"
)

// choosesEngine matches the lines that decide which engine is used, and how.
var choosesEngine = regexp.MustCompile(`^\s*(tc\.host|docker\.(host|client\.strategy|tls\.verify|cert\.path))([\s=:]|$)`)

// File is the user's properties, as they concern one instance.
type File struct{ Paths paths.Paths }

// Path returns where the file is.
func (f File) Path() string { return filepath.Join(f.Paths.Home, ".testcontainers.properties") }

func (f File) hostLine() string { return "docker.host=unix://" + f.Paths.DockerSocket() }

// Enabled reports whether the file leads every library to the instance.
func (f File) Enabled() bool {
	source, _ := config.ReadSource(f.Path()) // A file that cannot be read leads nowhere.
	found := false
	for _, line := range linesOf(source) {
		text := strings.TrimSpace(line)
		if choosesEngine.MatchString(text) && text != f.hostLine() && text != strategy {
			return false
		}
		found = found || text == f.hostLine()
	}
	return found
}

// Enable points the file at the instance, and keeps the lines that said otherwise as comments.
func (f File) Enable(ctx context.Context) error {
	return f.update(ctx, func(lines []string, newline string) (edited []string) {
		for _, line := range withoutOwnLines(lines) {
			if choosesEngine.MatchString(line) {
				line = replacedPrefix + line
			}
			edited = append(edited, line)
		}
		// These come first, where the last line's end cannot matter.
		return append([]string{header + newline, f.hostLine() + newline, strategy + newline}, edited...)
	})
}

// Disable undoes Enable, unless the file names another instance by now.
func (f File) Disable(ctx context.Context) error {
	return f.update(ctx, func(lines []string, _ string) (edited []string) {
		// Java's library escapes the colon when it writes the file again.
		isOwn := func(line string) bool { return strings.ReplaceAll(strings.TrimSpace(line), `\:`, ":") == f.hostLine() }
		if !slices.ContainsFunc(lines, isOwn) {
			return lines
		}
		for _, line := range slices.DeleteFunc(withoutOwnLines(lines), isOwn) {
			edited = append(edited, strings.TrimPrefix(line, replacedPrefix))
		}
		return edited
	})
}

// withoutOwnLines removes the header, and the lines below it that Enable wrote for any instance.
func withoutOwnLines(lines []string) (others []string) {
	left := 0
	for _, line := range lines {
		switch {
		case strings.TrimSpace(line) == header:
			left = 2
		case left > 0 && choosesEngine.MatchString(line):
			left--
		default:
			others, left = append(others, line), 0
		}
	}
	return others
}

var (
	lineWithEnd   = regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n)|[^\r\n]+`)
	byteOrderMark = []byte("\ufeff")
)

func linesOf(source config.Source) []string {
	return lineWithEnd.FindAllString(string(bytes.TrimPrefix(source.Data, byteOrderMark)), -1)
}

// update drops a byte-order mark, which Java would take for a part of the first key.
func (f File) update(ctx context.Context, edit func(lines []string, newline string) []string) error {
	if f.Paths.Home == "" {
		return errors.New("HOME is not set, so there is no place for .testcontainers.properties; set it")
	}
	err := config.Update(ctx, f.Path(), func(source config.Source) (config.Source, error) {
		if bytes.IndexByte(source.Data, 0) >= 0 {
			return source, fmt.Errorf("%s holds a NUL, as UTF-16 does, and Testcontainers cannot read that; save it as UTF-8", source.Path)
		}
		newline := "\n"
		if bytes.Contains(source.Data, []byte("\r\n")) {
			newline = "\r\n"
		}
		source.Data = []byte(strings.Join(edit(linesOf(source), newline), ""))
		return source, nil
	})
	if problem, ok := errors.AsType[*config.Error](err); ok {
		return errors.New(problem.Error()) // It must not be taken for invalid settings.
	}
	return err
}
