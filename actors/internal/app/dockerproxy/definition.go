package dockerproxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// hostPath is a string in a definition that begins with a path of the host.
type hostPath struct {
	value gjson.Result
	// rest follows the path in that string.
	path, rest string
}

// rewriteBinds changes only the paths, and so keeps whatever a newer client has written. The engine refuses what is not JSON.
func rewriteBinds(body []byte, source func(string) (string, error)) ([]byte, error) {
	// The engine reads one value, and overlooks some of what may follow it.
	var first json.RawMessage
	if json.NewDecoder(bytes.NewReader(body)).Decode(&first) != nil {
		return body, nil //nolint:nilerr // The engine gives the client a better error.
	}
	paths := hostPaths(gjson.ParseBytes(first))
	slices.SortFunc(paths, func(a, b hostPath) int { return cmp.Compare(a.value.Index, b.value.Index) })
	var rewritten []byte
	done := 0
	for _, p := range paths {
		mapped, err := source(p.path)
		if err != nil {
			return nil, err
		}
		if mapped != p.path {
			rewritten = gjson.AppendJSONString(append(rewritten, first[done:p.value.Index]...), mapped+p.rest)
			done = p.value.Index + len(p.value.Raw)
		}
	}
	if rewritten == nil {
		return body, nil
	}
	return append(rewritten, first[done:]...), nil
}

// hostPaths finds the sources of the binds in the definition of a container, a volume or a swarm's service.
func hostPaths(definition gjson.Result) (paths []hostPath) {
	for _, options := range fields(definition, "DriverOpts") {
		paths = append(paths, boundDevice(options)...)
	}
	// The engine still reads a container's host settings from the top level, where its first API had them.
	holders := slices.Concat(fields(definition, "HostConfig"), fields(definition, "TaskTemplate", "ContainerSpec"), []gjson.Result{definition})
	for _, holder := range holders {
		for _, bind := range elements(fields(holder, "Binds")) {
			if path, rest, isBind := strings.Cut(bind.Str, ":"); isBind {
				paths = append(paths, hostPath{bind, path, ":" + rest})
			}
		}
		for _, mount := range elements(fields(holder, "Mounts")) {
			paths = append(paths, mountSources(mount)...)
		}
	}
	return paths
}

func mountSources(mount gjson.Result) (paths []hostPath) {
	// A service's mount is a bind unless it says otherwise, and the engine reads its type in any letter case.
	if types := fields(mount, "Type"); len(types) == 0 || strings.EqualFold(cmp.Or(types[len(types)-1].Str, "bind"), "bind") {
		for _, source := range fields(mount, "Source") {
			paths = append(paths, hostPath{value: source, path: source.Str})
		}
	}
	for _, options := range fields(mount, "VolumeOptions", "DriverConfig", "Options") {
		paths = append(paths, boundDevice(options)...)
	}
	return paths
}

// boundDevice returns the folder of a local volume that is a bind. The options are a map, so their names are exact.
func boundDevice(options gjson.Result) []hostPath {
	var flags []string
	var device gjson.Result
	for name, value := range options.ForEach {
		switch name.Str {
		case "o":
			flags = strings.Split(value.Str, ",")
		case "device":
			device = value
		}
	}
	if device.Exists() && (slices.Contains(flags, "bind") || slices.Contains(flags, "rbind")) {
		return []hostPath{{value: device, path: device.Str}}
	}
	return nil
}

// fields returns the values at a path of names. Like the engine, it ignores their letter case and accepts a name twice.
func fields(object gjson.Result, path ...string) (found []gjson.Result) {
	if len(path) == 0 {
		return []gjson.Result{object}
	}
	for name, value := range object.ForEach {
		if strings.EqualFold(name.Str, path[0]) {
			found = append(found, fields(value, path[1:]...)...)
		}
	}
	return found
}

func elements(arrays []gjson.Result) (found []gjson.Result) {
	for _, array := range arrays {
		if array.IsArray() {
			for _, element := range array.ForEach {
				found = append(found, element)
			}
		}
	}
	return found
}
