package config

import (
	"path/filepath"
	"slices"
	"strings"
)

// folderVariables name the folders that a relative path may be given for.
var folderVariables = []string{"RD_HOME", "RD_CACHE", "HOME", "DOCKER_CONFIG"}

// Anchored returns a variable's value as a process in another working folder needs it.
func Anchored(name, value string) string {
	switch {
	case name == "KUBECONFIG":
		files := filepath.SplitList(value)
		for i, file := range files {
			files[i] = anchored(file)
		}
		return strings.Join(files, string(filepath.ListSeparator))
	case slices.Contains(folderVariables, name):
		return anchored(value)
	}
	return value
}

func anchored(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "" {
		return absolute
	}
	return path
}

// LoginVariables lead a process that the system starts to the same folders and programs as ours.
// One that is empty here is listed too, as the system may have a value for it.
func LoginVariables(getenv func(string) string) (all Variables) {
	for _, name := range append([]string{"PATH", "KUBECONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"}, folderVariables...) {
		all = append(all, Variable{name, Anchored(name, getenv(name))})
	}
	return all
}

// LoginWarnings name what this shell has and a login may lack. A proxy's URL is not put in the unit, as it may hold a password.
func LoginWarnings(network Network, getenv func(string) string) (warnings []string) {
	if network.Proxy == Auto && getenv("HTTP_PROXY")+getenv("HTTPS_PROXY")+getenv("http_proxy")+getenv("https_proxy") != "" {
		warnings = append(warnings, "a login may lack this shell's proxy variables; set network.proxy and network.noProxy")
	}
	if network.SSHAgent == Auto && getenv("SSH_AUTH_SOCK") != "" {
		warnings = append(warnings, "a login may lack this shell's SSH_AUTH_SOCK; set network.sshAgent")
	}
	return warnings
}
