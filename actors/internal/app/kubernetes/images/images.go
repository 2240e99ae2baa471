// Package images is the actor that serves the kubelet's image service, in front of the cluster's containerd.
// The kubelet asks about an image before it starts a container, whatever the pull
// policy, so that is when the engine's image of that name is copied to the cluster.
//
// It receives a ClusterSpec and reports nothing. A crash of it interrupts a copy, and new containers wait.
package images

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/distribution/reference"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

const (
	containerdSocket = "/run/rd/kubernetes/containerd.sock"
	// pauseImage comes with the guest.
	pauseImage = "rd.local/pause:1"
)

var quickReconnect = grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Second, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}

// Spec describes the actor. It ignores the generation, so that an edit of another setting interrupts no copy.
func Spec() supervisor.Spec {
	same := func(a, b messages.ClusterSpec) bool { return a.Guest == b.Guest && a.Engine == b.Engine }
	return actor.Spec(messages.ClusterImages, actor.Job(same, run))
}

func run(ctx context.Context, _ *supervisor.Self, spec messages.ClusterSpec) error {
	if spec.Guest == nil {
		return nil
	}
	conn, err := grpc.NewClient("passthrough:///containerd", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)), grpc.WithConnectParams(quickReconnect),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return spec.Guest.DialUnix(ctx, containerdSocket)
		}))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	cri.RegisterImageServiceServer(server, service{spec: spec, containerd: cri.NewImageServiceClient(conn)})
	// Nothing waits for the server to stop, as a guest that has hung would hold that up.
	go server.Serve(listener{ctx, spec.Guest.ImageClients()}) //nolint:errcheck // The listener fails only when ctx ends.
	context.AfterFunc(ctx, func() { server.Stop(); conn.Close() })
	return nil
}

// service passes each call on to containerd.
type service struct {
	cri.UnimplementedImageServiceServer
	spec       messages.ClusterSpec
	containerd cri.ImageServiceClient
}

func (s service) ImageStatus(ctx context.Context, r *cri.ImageStatusRequest) (*cri.ImageStatusResponse, error) {
	if _, err := s.copyFromEngine(ctx, r.GetImage().GetImage()); err != nil {
		return nil, err
	}
	return s.containerd.ImageStatus(ctx, r)
}

func (s service) PullImage(ctx context.Context, r *cri.PullImageRequest) (*cri.PullImageResponse, error) {
	if name, err := s.copyFromEngine(ctx, r.GetImage().GetImage()); err != nil || name != "" {
		return &cri.PullImageResponse{ImageRef: name}, err
	}
	return s.containerd.PullImage(ctx, r)
}

func (s service) ListImages(ctx context.Context, r *cri.ListImagesRequest) (*cri.ListImagesResponse, error) {
	return s.containerd.ListImages(ctx, r)
}

func (s service) RemoveImage(ctx context.Context, r *cri.RemoveImageRequest) (*cri.RemoveImageResponse, error) {
	return s.containerd.RemoveImage(ctx, r)
}

func (s service) ImageFsInfo(ctx context.Context, r *cri.ImageFsInfoRequest) (*cri.ImageFsInfoResponse, error) {
	return s.containerd.ImageFsInfo(ctx, r)
}

// copyFromEngine returns the image's full name if the engine has it. An ID or a digest is left to containerd.
func (s service) copyFromEngine(ctx context.Context, image string) (string, error) {
	named, _ := reference.ParseDockerRef(image) // Containerd reports a name that is invalid.
	tagged, ok := named.(reference.NamedTagged)
	if !ok || strings.HasPrefix(image, "sha256:") || tagged.String() == pauseImage {
		return "", nil
	}
	found, err := s.spec.Guest.Run(ctx, "sudo", config.GuestPrograms+"kubernetes-image", string(s.spec.Engine), tagged.String())
	if exit, ran := errors.AsType[*messages.ExitError](err); ran {
		return "", fmt.Errorf("cannot copy %s from the engine: %s", tagged, exit.Stderr)
	} else if err != nil || found == "" {
		return "", err
	}
	return tagged.String(), nil
}

// listener accepts the kubelet's connections until ctx ends.
type listener struct {
	ctx     context.Context
	waiting <-chan net.Conn
}

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.waiting:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (listener) Close() error   { return nil }
func (listener) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: config.GuestImageService} }
