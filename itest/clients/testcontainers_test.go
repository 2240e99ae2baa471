// Package clients holds real clients for the workday tests. It is a module of its
// own, so that rd's users do not download their dependencies.
package clients

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
)

// It runs under `rd run`, with the name of a busybox image in BUSYBOX.
func TestAMappedPortAnswers(t *testing.T) {
	if os.Getenv("RD_INSTANCE") == "" {
		t.Fatal("run this under `rd run`, so that it meets no other engine")
	}
	server, err := testcontainers.Run(t.Context(), os.Getenv("BUSYBOX"),
		testcontainers.WithCmd("sh", "-c", "echo hello >/index.html && exec httpd -f -h /"),
		testcontainers.WithExposedPorts("80/tcp"),
		testcontainers.WithWaitStrategy(wait.ForHTTP("/")))
	testcontainers.CleanupContainer(t, server, testcontainers.StopTimeout(0))
	if err != nil {
		t.Fatal(err)
	}
	url, err := server.Endpoint(t.Context(), "http")
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); string(body) != "hello\n" {
		t.Fatalf("got %q, %v", body, err)
	}
}
