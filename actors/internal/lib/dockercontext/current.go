package dockercontext

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"example.com/rd/config"
	"example.com/rd/config/store"
)

// The client's config.json holds the user's logins, so this file splices one key and leaves every other byte.
const currentKey = "currentContext"

func clientConfig(folder string) string { return filepath.Join(folder, "config.json") }

func currentIn(file config.Source) (gjson.Result, error) {
	if !file.Blank() && (!gjson.ValidBytes(file.Data) || !gjson.ParseBytes(file.Data).IsObject()) {
		return gjson.Result{}, fmt.Errorf("%s is not a JSON object; mend it", file.Path)
	}
	return gjson.GetBytes(file.Data, currentKey), nil
}

// withCurrent removes the key if its JSON is empty. sjson gets the object alone, as it drops the space around that.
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

// makeCurrent does so once for each start, so that a user who switches back is not overruled.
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
		_ = store.Write(c.paths.ContextRecord(), r) // so that the next request tries again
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

// hostEngineAnswers is also true of a user whose variables overrule the current context.
func hostEngineAnswers(ctx context.Context) bool {
	return os.Getenv("DOCKER_HOST") != "" || os.Getenv("DOCKER_CONTEXT") != "" || answers(ctx, "/var/run/docker.sock")
}

// answers gives an engine that is slow, as one that starts on demand is, the benefit of the doubt.
func answers(ctx context.Context, socket string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return ctx.Err() != nil
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))                          // fails only on a closed connection
	_, _ = io.WriteString(conn, "GET /_ping HTTP/1.1\r\nHost: docker\r\n\r\n") // the read fails too
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
