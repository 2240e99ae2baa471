package dockercontext

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"example.com/rd/actors/dockerapi"
	"example.com/rd/config"
	"example.com/rd/config/store"
)

// currentKey is the only part of the client's config.json that rd edits. Every other byte stays, as the file holds the user's logins.
const currentKey = "currentContext"

func clientConfig(folder string) string { return filepath.Join(folder, "config.json") }

func currentIn(file config.Source) (gjson.Result, error) {
	if !file.Blank() && (!gjson.ValidBytes(file.Data) || !gjson.ParseBytes(file.Data).IsObject()) {
		return gjson.Result{}, fmt.Errorf("%s is not a JSON object; fix it", file.Path)
	}
	return gjson.GetBytes(file.Data, currentKey), nil
}

// withCurrent sets the key to raw JSON, or removes it if that is empty. sjson gets only the object, as it would drop the space around it.
func withCurrent(file config.Source, raw string) (_ config.Source, err error) {
	object := strings.TrimSpace(string(file.Data))
	before, after, _ := strings.Cut(string(file.Data), object)
	if raw == "" {
		object, err = sjson.Delete(object, currentKey)
	} else {
		object, err = sjson.SetRaw(object, currentKey, raw)
	}
	file.Data = []byte(before + object + after)
	return file, err
}

func isDefault(current gjson.Result) bool { return current.Str == "" || current.Str == "default" }

// makeCurrent selects the context once for each start, so that a user who switches back is not overruled.
func (c Context) makeCurrent(ctx context.Context, r record) error {
	if r.MadeCurrent || c.defaultAnswers(ctx) {
		return nil
	}
	err := config.Update(ctx, clientConfig(r.Folder), func(file config.Source) (config.Source, error) {
		current, err := currentIn(file)
		if err != nil || !isDefault(current) {
			return file, err
		}
		if err := store.Write(c.paths.ContextRecord(), record{Folder: r.Folder, MadeCurrent: true, Previous: current.Raw}); err != nil {
			return file, err
		}
		return withCurrent(file.Or("{}\n"), strconv.Quote(c.name()))
	})
	if err != nil {
		_ = store.Write(c.paths.ContextRecord(), r) // The next request then tries again.
	}
	return err
}

func (c Context) restore(ctx context.Context, folder, previous string) error {
	if _, err := os.Stat(folder); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return config.Update(ctx, clientConfig(folder), func(file config.Source) (config.Source, error) {
		current, err := currentIn(file)
		if err != nil || current.Str != c.name() {
			return file, err
		}
		return withCurrent(file, previous)
	})
}

// hostEngineAnswers reports whether the host has an engine of its own, or the user's variables override the current context.
func hostEngineAnswers(ctx context.Context) bool {
	return os.Getenv("DOCKER_HOST") != "" || os.Getenv("DOCKER_CONTEXT") != "" || answers(ctx, "/var/run/docker.sock")
}

// answers reports whether there is an engine behind a socket. A slow one counts, as it may be starting on demand.
func answers(ctx context.Context, socket string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return dockerapi.PingSocket(ctx, socket) == nil || ctx.Err() != nil
}
