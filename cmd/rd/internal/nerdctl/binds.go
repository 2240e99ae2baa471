package nerdctl

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// Each pattern captures the text before a host path, the path, and the rest.
	volume = regexp.MustCompile(`^(?s)(--volume=|-v=?|)([/.][^:]*)(:/.*)$`)
	mount  = regexp.MustCompile(`^(?s)((?:--mount=)?(?:.*,)?(?:src|source)=)([/.][^,]*)(.*)$`)

	volumeFlag = regexp.MustCompile(`^(--volume|-[dit]*v)$`)
)

// MapBinds returns the arguments with each host path that a new container binds replaced by the guest's.
// nerdctl talks to containerd itself, so there is no request that rd could rewrite.
func MapBinds(args []string, dir string, source func(string) (string, error)) ([]string, error) {
	mapped := slices.Clone(args)
	begin := slices.IndexFunc(args, func(arg string) bool { return arg == "run" || arg == "create" })
	for i := begin + 1; begin >= 0 && i < len(args); i++ {
		var parts []string
		switch flag, arg := args[i-1], args[i]; {
		case flag == "--mount" || strings.HasPrefix(arg, "--mount="):
			parts = mount.FindStringSubmatch(arg)
		case volumeFlag.MatchString(flag) || strings.HasPrefix(arg, "-"):
			parts = volume.FindStringSubmatch(arg)
		}
		if parts == nil {
			continue
		}
		if !filepath.IsAbs(parts[2]) {
			parts[2] = filepath.Join(dir, parts[2])
		}
		path, err := source(parts[2])
		if err != nil {
			return nil, err
		}
		mapped[i] = parts[1] + path + parts[3]
	}
	return mapped, nil
}
