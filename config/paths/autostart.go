package paths

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
)

// loginName names the unit or agent. It differs for each RD_HOME.
func (p Paths) loginName(getenv func(string) string) string {
	if getenv("RD_HOME") == "" {
		return "rd-" + p.Instance
	}
	return fmt.Sprintf("rd-%s.%.4x", p.Instance, sha256.Sum256([]byte(Resolved(p.Data))))
}

// LoginAgent is the path of the launchd agent that starts an instance at login.
func (p Paths) LoginAgent(getenv func(string) string) (string, error) {
	if p.Home == "" {
		return "", errors.New("HOME is not set, so there is no folder for your launchd agents; set it")
	}
	return filepath.Abs(filepath.Join(p.Home, "Library", "LaunchAgents", "local."+p.loginName(getenv)+".plist"))
}

// LoginUnit is the path of the systemd unit that starts an instance at login.
func (p Paths) LoginUnit(getenv func(string) string) (string, error) {
	folder := getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(folder) {
		if p.Home == "" {
			return "", errors.New("HOME is not set, so there is no folder for your systemd units; set it")
		}
		folder = filepath.Join(p.Home, ".config")
	}
	return filepath.Abs(filepath.Join(folder, "systemd", "user", p.loginName(getenv)+".service"))
}
