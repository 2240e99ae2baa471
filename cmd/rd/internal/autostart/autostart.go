// Package autostart keeps the systemd unit or launchd agent that starts an instance at login.
package autostart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"example.com/rd/config"
	"example.com/rd/config/paths"
)

// marker is in the first comment of a file that is ours.
const marker = "Written by `rd autostart enable`, and removed by `rd autostart disable`."

// Entry is one instance's file, which may not exist.
type Entry interface {
	Path() string
	// Enabled reports whether the next login starts the instance.
	Enabled() bool
	// Enable writes the file anew.
	Enable(instance, program string, variables config.Variables) error
	// Disable keeps a login from starting it. It leaves what this login's end still needs.
	Disable() error
	// Remove deletes what Disable has left.
	Remove() error
	// Warnings say why a login might not find it.
	Warnings(paths paths.Paths, getenv func(string) string) []string
}

// Of returns the entry for an operating system.
func Of(paths paths.Paths, goos string, getenv func(string) string) (Entry, error) {
	if goos == "darwin" {
		path, err := paths.LoginAgent(getenv)
		return launchdAgent(path), err
	}
	path, err := paths.LoginUnit(getenv)
	return systemdUnit(path), err
}

func checkOurs(path, beginning string) error {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !bytes.HasPrefix(text, []byte(beginning)):
		return fmt.Errorf("%s is not one that rd wrote, and is left alone; move it away", path)
	}
	return err
}
