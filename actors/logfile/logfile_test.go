package logfile_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/actors/logfile"
)

func TestASlowFollowerMissesNoLineAcrossRotations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.log")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(logfile.Copy(ctx, writer, path, true)) }()

	followed, log := bufio.NewScanner(reader), logfile.NewWriter(path)
	for first := 0; first < 300; first += 100 {
		for i := first; i < first+100; i++ {
			fmt.Fprintln(log, "line", i)
			assert.NilError(t, logfile.Rotate(path, 100))
		}
		for i := first; i < first+100; i++ {
			assert.Assert(t, followed.Scan())
			assert.Equal(t, followed.Text(), fmt.Sprint("line ", i))
		}
	}
	stop()
	assert.Assert(t, !followed.Scan(), "one too many: %s", followed.Text())
}

func TestAReaderHasEveryLineInOrderWhileTheLogRotates(t *testing.T) {
	whole := "abcdefghijklmno"
	for range 20 {
		path := filepath.Join(t.TempDir(), "a.log")
		var rotating sync.WaitGroup
		rotating.Go(func() {
			for _, letter := range whole {
				fmt.Fprintf(logfile.NewWriter(path), "%c", letter)
				assert.Check(t, logfile.Rotate(path, 1))
			}
		})
		for read := ""; read != whole && !t.Failed(); {
			var text strings.Builder
			assert.Check(t, logfile.Copy(t.Context(), &text, path, false))
			assert.Check(t, strings.HasPrefix(whole, text.String()) && text.Len() >= len(read), "%q after %q", &text, read)
			read = text.String()
		}
		rotating.Wait()
	}
}

func TestPruneKeepsTheNewest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.log")
	for i := range 12 {
		assert.NilError(t, logfile.Rotate(path, 1))
		fmt.Fprint(logfile.NewWriter(path), i, " ")
	}
	assert.NilError(t, logfile.Prune(path, 2))
	var kept strings.Builder
	assert.NilError(t, logfile.Copy(t.Context(), &kept, path, false))
	assert.Equal(t, kept.String(), "9 10 11 ")
}

func TestAWriterAndAFollowerKeepTheirFileAcrossARotationByCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "serial.log")
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	assert.NilError(t, err)
	defer log.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(logfile.Copy(ctx, writer, path, true)) }()

	followed := bufio.NewScanner(reader)
	for _, line := range []string{"the first and longest", "the second", "third"} {
		fmt.Fprintln(log, line)
		assert.Assert(t, followed.Scan())
		assert.Equal(t, followed.Text(), line)
		assert.NilError(t, logfile.RotateByCopy(path, 10))
	}
	var kept strings.Builder
	assert.NilError(t, logfile.Copy(ctx, &kept, path, false))
	assert.Equal(t, kept.String(), "the first and longest\nthe second\nthird\n")
}
