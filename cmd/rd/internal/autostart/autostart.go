// Package autostart keeps the systemd user unit that starts an instance at login.
//
// It writes the files that `systemctl --user enable` would, and so needs no running
// manager. Nor does it have one reload: that would forget how to stop a unit that is active.
package autostart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

// marker is the first line of a unit that is ours.
const marker = "# Written by `rd autostart enable`, and removed by `rd autostart disable`.\n"

// The unit is not the daemon itself, which has its heart, and may be running already.
// `rd stop` comes first so that the next login is a fast start.
const layout = marker + `[Unit]
Description=rd's instance %[1]s

[Service]
Type=oneshot
RemainAfterExit=yes
%[3]sExecStart=%[2]s start --instance %[1]s --wait=false
ExecStop=-%[2]s stop --instance %[1]s --timeout 45s
ExecStop=%[2]s daemon stop --instance %[1]s
TimeoutStopSec=75s

[Install]
WantedBy=default.target
`

// Entry is the path of one instance's unit.
type Entry string

func (e Entry) link() string {
	folder, name := filepath.Split(string(e))
	return filepath.Join(folder, "default.target.wants", name)
}

// Enabled reports whether the next login starts the instance.
func (e Entry) Enabled() bool {
	_, err := os.Stat(e.link())
	return err == nil
}

func (e Entry) checkOurs() error {
	text, err := os.ReadFile(string(e))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && !bytes.HasPrefix(text, []byte(marker)):
		return fmt.Errorf("%s is not one that rd wrote, and is left alone; move it away", e)
	}
	return err
}

// Enable writes the unit anew.
func (e Entry) Enable(instance, program string, variables config.Variables) error {
	text, err := unit(instance, program, variables)
	if err != nil {
		return err
	}
	if err := e.checkOurs(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(e.link()), 0o755); err != nil {
		return err
	}
	if err := errors.Join(store.Replace(string(e), []byte(text), 0o644), store.Remove(e.link())); err != nil {
		return err
	}
	return os.Symlink(filepath.Join("..", filepath.Base(string(e))), e.link())
}

// Disable keeps a login from starting the unit.
func (e Entry) Disable() error {
	if err := e.checkOurs(); err != nil {
		return err
	}
	return store.Remove(e.link())
}

// Remove deletes a unit that Disable has found to be ours.
func (e Entry) Remove() error { return store.Remove(string(e)) }

func unit(instance, program string, variables config.Variables) (string, error) {
	if !utf8.ValidString(program) || strings.ContainsAny(program, `"'\`) || strings.ContainsFunc(program, unicode.IsControl) {
		return "", fmt.Errorf("systemd runs no program whose path has a quote, a backslash or a control character, as %q does; move rd", program)
	}
	var environment strings.Builder
	for _, v := range variables {
		switch {
		case !utf8.ValidString(v.Value):
			return "", fmt.Errorf("%s is not UTF-8, which systemd needs; change it", v.Name)
		case v.Value == "":
			fmt.Fprintf(&environment, "UnsetEnvironment=%s\n", v.Name)
		default:
			fmt.Fprintf(&environment, "Environment=%s\n", quoted(v.Name+"="+v.Value))
		}
	}
	return fmt.Sprintf(layout, instance, quoted(program), environment.String()), nil
}

// quoted relies on systemd reading every escape that Go writes.
func quoted(text string) string { return strconv.Quote(strings.ReplaceAll(text, "%", "%%")) }
