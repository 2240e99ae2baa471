package paths

import (
	"errors"
	"fmt"
	"path/filepath"
)

// roots are the parent folders of every instance's folders.
type roots struct{ config, data, logs, cache, docker string }

func (r roots) instanceConfigs() string { return filepath.Join(r.config, "instances") }

func homeVariable(goos string) string {
	if goos == "windows" {
		return "USERPROFILE"
	}
	return "HOME"
}

// location is where a platform keeps a kind of file: in what a variable names, or else in a folder of the home.
type location struct{ variable, inHome, subfolder string }

type conventions struct{ config, data, logs, cache location }

func conventionsOf(goos string) conventions {
	switch goos {
	case "darwin":
		// The data has sockets and keys, whose paths must be short and have no space.
		return conventions{
			location{"", "Library/Application Support", "rd"}, location{"", "Library", "rd"}, location{"", "Library/Logs", "rd"}, location{"", "Library/Caches", "rd"},
		}
	case "windows":
		local := func(subfolder string) location { return location{"LOCALAPPDATA", "AppData/Local", subfolder} }
		return conventions{location{"APPDATA", "AppData/Roaming", "rd"}, local("rd/data"), local("rd/logs"), local("rd/cache")}
	}
	return conventions{
		location{"XDG_CONFIG_HOME", ".config", "rd"}, location{"XDG_DATA_HOME", ".local/share", "rd"},
		location{"XDG_STATE_HOME", ".local/state", "rd/logs"}, location{"XDG_CACHE_HOME", ".cache", "rd"},
	}
}

func findRoots(goos string, getenv func(string) string) (roots, error) {
	var problem error
	absolute := func(path string) string {
		path, err := filepath.Abs(path)
		problem = errors.Join(problem, err)
		return path
	}
	home, defaults := getenv(homeVariable(goos)), conventionsOf(goos)
	find := func(p location) string {
		if dir := getenv(p.variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, p.subfolder)
		}
		if home == "" {
			problem = fmt.Errorf("%s is not set; set it, or both RD_HOME and RD_CACHE", homeVariable(goos))
		}
		return absolute(filepath.Join(home, p.inHome, p.subfolder))
	}

	var r roots
	if rdHome := getenv("RD_HOME"); rdHome != "" {
		rdHome = absolute(rdHome)
		r = roots{config: rdHome, data: filepath.Join(rdHome, "data"), logs: filepath.Join(rdHome, "logs")}
	} else {
		r = roots{config: find(defaults.config), data: find(defaults.data), logs: find(defaults.logs)}
	}
	if cache := getenv("RD_CACHE"); cache != "" {
		r.cache = absolute(cache)
	} else {
		r.cache = find(defaults.cache)
	}
	if docker := getenv("DOCKER_CONFIG"); docker != "" {
		r.docker = absolute(docker)
	} else if home != "" {
		r.docker = absolute(filepath.Join(home, ".docker"))
	}
	return r, problem
}
