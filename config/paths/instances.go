package paths

import (
	"os"
	"runtime"
	"slices"
)

// Instances locates each instance that has a data folder or an rd.toml, in the order of their names.
func Instances(getenv func(string) string) (found []Paths, err error) {
	r, err := findRoots(runtime.GOOS, getenv)
	if err != nil {
		return nil, err
	}
	names := []string{DefaultInstance}
	for _, folder := range []string{r.data, r.instanceConfigs()} {
		entries, _ := os.ReadDir(folder) // a missing folder has no instances
		for _, entry := range entries {
			if instanceName.MatchString(entry.Name()) {
				names = append(names, entry.Name())
			}
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		p, err := Locate(name, getenv)
		if err != nil {
			return nil, err
		}
		data, dataErr := os.Stat(p.Data)
		if _, configErr := os.Lstat(p.Config); configErr == nil || dataErr == nil && data.IsDir() {
			found = append(found, p)
		}
	}
	return found, nil
}
