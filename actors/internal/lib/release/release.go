// Package release fetches the programs of a Kubernetes release, checks them and caches them.
//
// A bundle is laid out as the makers' site is, with coredns beside the other programs.
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"example.com/rd/config"
	"example.com/rd/config/download"
	"example.com/rd/config/paths"
)

const (
	makers        = "https://dl.k8s.io/release"
	coreDNS       = "coredns"
	coreDNSMakers = "https://github.com/coredns/coredns/releases/download/v1.12.1/coredns_1.12.1_linux_" + runtime.GOARCH + ".tgz"
)

// Programs are the files of a release.
var Programs = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl", coreDNS}

// ErrUnknown reports a source that has answered, and lacks a version.
var ErrUnknown = errors.New("has no Kubernetes")

// Source is one value of kubernetes.source.
type Source struct {
	// name is for people.
	name, base, cache string
	// packedDNS is the URL of coredns, if that is not beside the rest.
	packedDNS string
	client    download.Client
}

// From creates nothing.
func From(paths paths.Paths, setting string) Source {
	place := strings.TrimSuffix(paths.Expand(setting), "/")
	s := Source{name: place, base: place, cache: paths.KubernetesReleases(place), client: download.Client{Paths: paths}}
	if setting == config.Auto {
		s.name, s.base, s.packedDNS = makers, makers, coreDNSMakers
	} else if !strings.Contains(place, "://") || filepath.IsAbs(place) {
		s.base, s.client.Dir = "file://", place+"/"
	}
	return s
}

func (s Source) url(v config.Version, program string) string {
	if program == coreDNS && s.packedDNS != "" {
		return s.packedDNS
	}
	return fmt.Sprintf("%s/v%s/bin/linux/%s/%s", s.base, v, runtime.GOARCH, program)
}

func (s Source) folder(v config.Version) string { return filepath.Join(s.cache, v.String()) }

func (s Source) lacks(v config.Version, program string) bool {
	_, err := os.Stat(filepath.Join(s.folder(v), program))
	return err != nil
}

// newestCached is zero if no whole release suits.
func (s Source) newestCached(wanted config.Version) (newest config.Version) {
	entries, _ := os.ReadDir(s.cache) // no folder, no release
	for _, entry := range entries {
		v, _ := config.ParseVersion(entry.Name())
		suits := v == wanted || wanted.Patch == config.AnyPatch && v.Minor == wanted.Minor && v.Patch >= newest.Patch
		if suits && !slices.ContainsFunc(Programs, func(program string) bool { return s.lacks(v, program) }) {
			newest = v
		}
	}
	return newest
}

// Resolve returns the exact version that the source has for a wanted one. Without a network, the cache will do.
func (s Source) Resolve(ctx context.Context, wanted config.Version) (config.Version, error) {
	cached := s.newestCached(wanted)
	if cached == wanted {
		return cached, nil
	}
	exact, err := s.lookUp(ctx, wanted)
	switch {
	case err == nil || cached != config.Version{}:
		return cmp.Or(exact, cached), nil
	case errors.Is(err, download.ErrNotFound):
		return exact, fmt.Errorf("%s %w %s; set kubernetes.version to one that it has, or mend kubernetes.source", s.name, ErrUnknown, wanted)
	}
	return exact, s.unfetchable(wanted, err)
}

func (s Source) lookUp(ctx context.Context, wanted config.Version) (config.Version, error) {
	exact := wanted
	if wanted.Patch == config.AnyPatch {
		text, err := s.firstWord(ctx, fmt.Sprintf("%s/stable-%s.txt", s.base, wanted))
		if err != nil {
			return config.Version{}, err
		}
		if exact, err = config.ParseVersion(text); err != nil || exact.Minor != wanted.Minor || exact.Patch == config.AnyPatch {
			return config.Version{}, fmt.Errorf("stable-%s.txt names no such version", wanted)
		}
	}
	if _, err := s.firstWord(ctx, s.url(exact, Programs[0])+".sha256"); err != nil {
		return config.Version{}, err
	}
	return exact, nil
}

// Fetch returns the folder that has the Programs of an exact version. What an earlier call has finished is kept.
func (s Source) Fetch(ctx context.Context, v config.Version, stage func(string)) (string, error) {
	for i, program := range Programs {
		if s.lacks(v, program) {
			stage(fmt.Sprintf("fetching Kubernetes %s: %s, %d of %d", v, program, i+1, len(Programs)))
			if err := s.fetchOne(ctx, s.url(v, program), filepath.Join(s.folder(v), program)); err != nil {
				return "", s.unfetchable(v, fmt.Errorf("%s: %w", program, err))
			}
		}
	}
	return s.folder(v), nil
}

func (s Source) fetchOne(ctx context.Context, url, to string) error {
	sum, err := s.client.Checksum(ctx, url+".sha256", "")
	if err != nil {
		return err
	}
	file := download.File{URL: url, Checksum: sum, Path: to}
	if url == s.packedDNS {
		file.Extract = coreDNS
	}
	return s.client.Fetch(ctx, file)
}

func (s Source) firstWord(ctx context.Context, url string) (string, error) {
	text, err := s.client.Text(ctx, url)
	for word := range strings.FieldsSeq(text) {
		return word, err
	}
	return "", err
}

func (s Source) unfetchable(v config.Version, cause error) error {
	return fmt.Errorf("cannot fetch Kubernetes %s from %s: %w; try again, or set kubernetes.source to an offline bundle", v, s.name, cause)
}
