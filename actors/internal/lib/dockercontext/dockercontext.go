// Package dockercontext keeps an instance's entry among the user's Docker contexts.
package dockercontext

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"example.com/rd/config/paths"
	"example.com/rd/config/store"
)

// Context is one instance's Docker context. Each method can be repeated, even after a crash in the middle of it.
type Context struct {
	paths paths.Paths
	// defaultAnswers says whether an engine answers at Docker's default context.
	defaultAnswers func(context.Context) bool
}

// Of returns an instance's context. It reads and writes no file.
func Of(paths paths.Paths) Context { return Context{paths: paths, defaultAnswers: hostEngineAnswers} }

// record is written before the changes that it describes. Its JSON is a stored format.
type record struct {
	// Folder is the Docker client's. A later command may have another DOCKER_CONFIG.
	Folder string `json:"folder"`
	// MadeCurrent says that rd, and not the user, chose the context.
	MadeCurrent bool `json:"madeCurrent"`
	// Previous is the JSON of currentContext before that, or empty if there was no such key.
	Previous string `json:"previous"`
}

// meta is a context as the Docker client stores it.
type meta struct {
	Name      string
	Metadata  struct{ Description string }
	Endpoints struct {
		Docker struct{ Host string } `json:"docker"`
	}
}

func (c Context) name() string {
	if c.paths.Instance == paths.DefaultInstance {
		return "rd"
	}
	return "rd-" + c.paths.Instance
}

func (c Context) host() string { return "unix://" + c.paths.DockerSocket() }

func (c Context) metaFile(folder string) string {
	return filepath.Join(folder, "contexts", "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(c.name()))), "meta.json")
}

var errTaken = errors.New("a context of that name leads elsewhere")

// check returns nil if the context is there and ours, and otherwise wraps fs.ErrNotExist or errTaken if it can tell.
func (c Context) check(folder string) error {
	data, err := os.ReadFile(c.metaFile(folder))
	if err != nil {
		return err
	}
	var found meta
	if json.Unmarshal(data, &found) != nil || found.Endpoints.Docker.Host != c.host() {
		return fmt.Errorf("%w; remove that with `docker context rm --force %s`, and run `rd start`", errTaken, c.name())
	}
	return nil
}

// Add creates the context. It becomes current only in place of a default that does not answer.
func (c Context) Add(ctx context.Context) error {
	if c.paths.DockerConfig == "" {
		return nil
	}
	r, err := store.ReadOrZero[record](c.paths.ContextRecord())
	if err == nil && r.Folder != c.paths.DockerConfig {
		if r.Folder != "" {
			err = c.Remove(ctx)
		}
		if r = (record{Folder: c.paths.DockerConfig}); err == nil {
			err = store.Write(c.paths.ContextRecord(), r)
		}
	}
	if err == nil {
		err = c.writeMeta(r.Folder)
	}
	if err != nil {
		return fmt.Errorf("cannot add the Docker context %s: %w", c.name(), err)
	}
	if err := c.makeCurrent(ctx, r); err != nil {
		return fmt.Errorf("cannot make the Docker context %s current: %w", c.name(), err)
	}
	return nil
}

func (c Context) writeMeta(folder string) error {
	if err := c.check(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m := meta{Name: c.name()}
	m.Metadata.Description, m.Endpoints.Docker.Host = "rd, instance "+c.paths.Instance, c.host()
	data, err := json.Marshal(m)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(c.metaFile(folder)), 0o700)
	}
	if err != nil {
		return err
	}
	return store.WriteFile(c.metaFile(folder), data)
}

// Deselect restores the current context, if rd chose this one and the user has chosen none since.
func (c Context) Deselect(ctx context.Context) error {
	r, err := store.ReadOrZero[record](c.paths.ContextRecord())
	if err == nil && r.MadeCurrent {
		if err = c.restore(ctx, r.Folder, r.Previous); err == nil {
			err = store.Write(c.paths.ContextRecord(), record{Folder: r.Folder})
		}
	}
	if err != nil {
		return fmt.Errorf("cannot restore the current Docker context: %w", err)
	}
	return nil
}

// Remove deletes the context. It also deselects it, whoever chose it, as Docker fails when the current context is missing.
func (c Context) Remove(ctx context.Context) error {
	r, err := store.ReadOrZero[record](c.paths.ContextRecord())
	if folder := cmp.Or(r.Folder, c.paths.DockerConfig); err == nil && folder != "" {
		err = c.removeFrom(ctx, folder, r)
	}
	if err == nil {
		err = store.Remove(c.paths.ContextRecord())
	}
	if err != nil {
		return fmt.Errorf("cannot remove the Docker context %s: %w", c.name(), err)
	}
	return nil
}

func (c Context) removeFrom(ctx context.Context, folder string, r record) error {
	problem := c.check(folder)
	if ours := problem == nil || r.Folder != "" && errors.Is(problem, fs.ErrNotExist); !ours {
		return nil
	}
	// A config.json that rd has not changed is no reason to keep the context.
	if err := c.restore(ctx, folder, r.Previous); err != nil && r.MadeCurrent {
		return err
	}
	defer syscall.Rmdir(filepath.Dir(c.metaFile(folder))) //nolint:errcheck // The folder stays if it holds anything.
	return store.Remove(c.metaFile(folder))
}
