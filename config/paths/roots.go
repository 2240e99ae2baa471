package paths

import (
	"errors"
	"fmt"
	"path/filepath"
)

// roots are the folders that hold those of every instance.
type roots struct{ config, data, logs, cache, docker string }

func (r roots) instanceConfigs() string { return filepath.Join(r.config, "instances") }

func homeVariable(goos string) string {
	if goos == "windows" {
		return "USERPROFILE"
	}
	return "HOME"
}

// place is where a platform keeps a kind of file: in what a variable names, or else in a folder of the home.
type place struct{ variable, inHome, ours string }

type conventions struct{ config, data, logs, cache place }

func conventionsOf(goos string) conventions {
	switch goos {
	case "darwin":
		// The data has sockets and keys, whose paths must be short and have no space.
		return conventions{
			place{"", "Library/Application Support", "rd"}, place{"", "Library", "rd"}, place{"", "Library/Logs", "rd"}, place{"", "Library/Caches", "rd"},
		}
	case "windows":
		local := func(ours string) place { return place{"LOCALAPPDATA", "AppData/Local", ours} }
		return conventions{place{"APPDATA", "AppData/Roaming", "rd"}, local("rd/data"), local("rd/logs"), local("rd/cache")}
	}
	return conventions{
		place{"XDG_CONFIG_HOME", ".config", "rd"}, place{"XDG_DATA_HOME", ".local/share", "rd"},
		place{"XDG_STATE_HOME", ".local/state", "rd/logs"}, place{"XDG_CACHE_HOME", ".cache", "rd"},
	}
}

func findRoots(goos string, getenv func(string) string) (roots, error) {
	var problem error
	absolute := func(path string) string {
		path, err := filepath.Abs(path)
		problem = errors.Join(problem, err)
		return path
	}
	home, usual := getenv(homeVariable(goos)), conventionsOf(goos)
	find := func(p place) string {
		if dir := getenv(p.variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, p.ours)
		}
		if home == "" {
			problem = fmt.Errorf("%s is not set; set it, or both RD_HOME and RD_CACHE", homeVariable(goos))
		}
		return absolute(filepath.Join(home, p.inHome, p.ours))
	}

	var r roots
	if own := getenv("RD_HOME"); own != "" {
		own = absolute(own)
		r = roots{config: own, data: filepath.Join(own, "data"), logs: filepath.Join(own, "logs")}
	} else {
		r = roots{config: find(usual.config), data: find(usual.data), logs: find(usual.logs)}
	}
	if cache := getenv("RD_CACHE"); cache != "" {
		r.cache = absolute(cache)
	} else {
		r.cache = find(usual.cache)
	}
	if docker := getenv("DOCKER_CONFIG"); docker != "" {
		r.docker = absolute(docker)
	} else if home != "" {
		r.docker = absolute(filepath.Join(home, ".docker"))
	}
	return r, problem
}
