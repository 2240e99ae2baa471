package download

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/opencontainers/go-digest"
	"gotest.tools/v3/assert"

	"example.com/rd/config"
)

const content = "0123456789abcdefghij"

// site is a server that records the Range header of each request.
type site struct {
	*httptest.Server
	mu      sync.Mutex
	handler http.HandlerFunc
	ranges  []string
}

func newSite(t *testing.T, handler http.HandlerFunc) (*site, File) {
	s := &site{handler: handler}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.ranges = append(s.ranges, r.Header.Get("Range"))
		handler := s.handler
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s, File{URL: s.URL + "/file", Checksum: digest.FromString(content), Path: filepath.Join(t.TempDir(), "cache", "file")}
}

// use changes the handler, and returns the ranges that were asked for until now.
func (s *site) use(handler http.HandlerFunc) (ranges []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ranges, s.ranges, s.handler = s.ranges, nil, handler
	return ranges
}

func serve(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	}
}

// breakAfter sends some text and drops the connection.
func breakAfter(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
		fmt.Fprint(w, text)
	}
}

// assertOnly checks the file's content, and that only its lock is beside it. An empty text means no file.
func assertOnly(t *testing.T, f File, text string) {
	t.Helper()
	want := []string{f.Path + ".lock"}
	if text != "" {
		want = []string{f.Path, f.Path + ".lock"}
	}
	found, _ := filepath.Glob(filepath.Join(filepath.Dir(f.Path), "*"))
	assert.DeepEqual(t, found, want)
	data, _ := os.ReadFile(f.Path)
	assert.Equal(t, string(data), text)
}

func TestAFileIsFetchedOnceAndReplacedWhenDamaged(t *testing.T) {
	s, f := newSite(t, serve(content))
	for range 2 {
		assert.NilError(t, Client{}.Fetch(t.Context(), f))
		assertOnly(t, f, content)
	}
	assert.Equal(t, len(s.use(serve(content))), 1)
	assert.NilError(t, os.WriteFile(f.Path, []byte("damaged"), 0o600))
	assert.NilError(t, Client{}.Fetch(t.Context(), f))
	assertOnly(t, f, content)
}

func TestAFileWithTheWrongChecksumNeverAppears(t *testing.T) {
	_, f := newSite(t, serve("tampered"))
	assert.ErrorIs(t, Client{}.Fetch(t.Context(), f), ErrChecksum)
	assertOnly(t, f, "")
}

func TestResume(t *testing.T) {
	for name, c := range map[string]struct {
		first, want string
		then        http.HandlerFunc
		ranges      []string
	}{
		"from where it broke off": {content[:8], content, serve(content), []string{"bytes=8-"}},
		"damaged first part":      {"XXXXXXXX", content, serve(content), []string{"bytes=8-", ""}},
		"first part too long":     {content + "more", content, serve(content), []string{"bytes=24-", ""}},
		"file has changed":        {content[:8], "another version", serve("another version"), []string{""}},
		"server ignores ranges": {content[:8], content, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, content)
		}, []string{"bytes=8-"}},
		"server refuses ranges": {content[:8], content, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" {
				w.WriteHeader(http.StatusNotImplemented)
				return
			}
			serve(content)(w, r)
		}, []string{"bytes=8-", ""}},
		"server sends the wrong range": {content[:8], content, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" {
				r.Header.Set("Range", "bytes=3-")
			}
			serve(content)(w, r)
		}, []string{"bytes=8-", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			s, f := newSite(t, breakAfter(c.first))
			assert.ErrorIs(t, Client{}.Fetch(t.Context(), f), io.ErrUnexpectedEOF)
			_, err := os.Stat(f.Path)
			assert.ErrorIs(t, err, os.ErrNotExist)

			s.use(c.then)
			var last Progress
			f.Checksum, f.Progress = digest.FromString(c.want), func(p Progress) { last = p }
			assert.NilError(t, Client{}.Fetch(t.Context(), f))
			assertOnly(t, f, c.want)
			assert.DeepEqual(t, s.use(nil), c.ranges)
			assert.Equal(t, last.Done, config.Size(len(c.want)))
			assert.Equal(t, last.Total, last.Done)
		})
	}
}

func TestACompletePartialFileNeedsNoRequest(t *testing.T) {
	s, f := newSite(t, breakAfter(content))
	assert.ErrorIs(t, Client{}.Fetch(t.Context(), f), io.ErrUnexpectedEOF)
	s.use(http.NotFound)
	assert.NilError(t, Client{}.Fetch(t.Context(), f))
	assertOnly(t, f, content)
}

func TestTheSizeIsBounded(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"announced": breakAfter(content),
		"endless": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = fmt.Fprint(w, content)
			}
		},
	} {
		_, f := newSite(t, handler)
		f.Limit = config.Size(len(content))
		assert.Error(t, Client{}.Fetch(t.Context(), f), "it is larger than the limit of 20B", name)
		assertOnly(t, f, "")
	}
}

func TestSilenceIsBounded(t *testing.T) {
	for _, sendsHeader := range []bool{false, true} {
		_, f := newSite(t, func(w http.ResponseWriter, r *http.Request) {
			if sendsHeader {
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		assert.ErrorContains(t, Client{silence: 200 * time.Millisecond}.Fetch(t.Context(), f), "the server was silent for 200ms")
	}
}

func TestOneMemberOfAnArchiveIsExtracted(t *testing.T) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	packer := tar.NewWriter(zipper)
	members := fstest.MapFS{"large": {Data: make([]byte, 2*config.KiB)}, "program": {Data: []byte(content)}}
	assert.NilError(t, errors.Join(packer.AddFS(members), packer.Close(), zipper.Close()))
	s, f := newSite(t, serve(packed.String()))
	f.Checksum, f.Limit = digest.FromBytes(packed.Bytes()), config.KiB
	for member, problem := range map[string]string{"absent": "holds no absent", "large": "larger than the limit"} {
		f.Extract = member
		assert.ErrorContains(t, Client{}.Fetch(t.Context(), f), problem)
		assertOnly(t, f, "")
	}
	f.Extract = "program"
	for range 2 {
		assert.NilError(t, Client{}.Fetch(t.Context(), f))
		assertOnly(t, f, content)
		s.Close()
	}
}

func TestProcessesTakeTurnsAndContinueAfterOneIsKilled(t *testing.T) {
	if address := os.Getenv("FETCH_URL"); address != "" {
		assert.NilError(t, Client{}.Fetch(t.Context(), File{URL: address, Checksum: digest.FromString(content), Path: os.Getenv("FETCH_PATH")}))
		return
	}
	s, f := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, content[:8])
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	start := func() *exec.Cmd {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "FETCH_URL="+f.URL, "FETCH_PATH="+f.Path)
		assert.NilError(t, child.Start())
		return child
	}
	first := start()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if data, _ := os.ReadFile(f.partial()); len(data) == 8 {
			break
		}
		assert.Assert(t, time.Now().Before(deadline), "the first process wrote nothing")
	}
	s.use(serve(content))
	impatient, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, Client{}.Fetch(impatient, f), context.DeadlineExceeded)

	second, third := start(), start()
	assert.NilError(t, first.Process.Kill())
	assert.Assert(t, first.Wait() != nil)
	assert.NilError(t, errors.Join(second.Wait(), third.Wait()))
	assertOnly(t, f, content)
	assert.DeepEqual(t, s.use(nil), []string{"bytes=8-"})
}

func TestProgressShowsBytesAndRate(t *testing.T) {
	assert.Equal(t, Progress{Done: 12 * config.MiB, Total: 300 * config.MiB, Rate: 4300 * config.KiB}.String(), "12 of 300 MiB, 4.2 MiB/s")
	assert.Equal(t, Progress{Done: config.MiB}.String(), "1 MiB")

	var last Progress
	m := meter{offset: config.GiB, began: time.Now().Add(-time.Hour), callback: func(p Progress) { last = p }}
	_, _ = m.Write(make([]byte, config.MiB))
	assert.Equal(t, last.Done, config.GiB+config.MiB)
	assert.Assert(t, last.Rate > 0 && last.Rate <= config.MiB/3600, "the rate leaves out what an earlier attempt fetched: %d", last.Rate)
}
