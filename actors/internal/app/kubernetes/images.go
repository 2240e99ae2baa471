package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"github.com/distribution/reference"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"example.com/rd/config"
	"example.com/rd/messages"
)

const (
	// runtimeSocket is that of the cluster's own containerd.
	runtimeSocket = "/run/rd/kubernetes/containerd.sock"
	// pauseImage comes with the guest.
	pauseImage = "rd.local/pause:1"
)

var quickRetries = grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Second, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}

// imageService stands between the kubelet and its containerd. The kubelet asks after an image before it
// starts a container, whatever the pull policy, so that is the moment to bring in the engine's.
type imageService struct {
	spec    messages.KubernetesSpec
	runtime *grpc.ClientConn
}

func serveImages(ctx context.Context, spec messages.KubernetesSpec) {
	if spec.Guest == nil {
		return
	}
	runtime, err := grpc.NewClient("passthrough:///containerd", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)), grpc.WithConnectParams(quickRetries),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return spec.Guest.DialUnix(ctx, runtimeSocket) }))
	if err != nil {
		panic(err) // the options are fixed
	}
	server := grpc.NewServer(grpc.UnknownServiceHandler(imageService{spec, runtime}.handle))
	// In the background, as a guest that has hung would hold up a close.
	go server.Serve(clients{ctx, spec.Guest.ImageClients()}) //nolint:errcheck // it ends with ctx
	context.AfterFunc(ctx, func() { server.Stop(); runtime.Close() })
}

// handle needs no schema: an empty message keeps the fields that it does not know.
func (s imageService) handle(_ any, call grpc.ServerStream) error {
	ctx := call.Context()
	method, _ := grpc.Method(ctx)
	var question, answer emptypb.Empty
	if err := call.RecvMsg(&question); err != nil {
		return err
	}
	if verb := path.Base(method); verb == "ImageStatus" || verb == "PullImage" {
		name := imageNamedIn(&question)
		found, err := s.bringIn(ctx, name)
		if err != nil {
			return err
		} else if found && verb == "PullImage" {
			return call.SendMsg(wrapperspb.String(name))
		}
	}
	if err := s.runtime.Invoke(ctx, method, &question, &answer); err != nil {
		return err
	}
	return call.SendMsg(&answer)
}

// imageNamedIn returns a full name with a tag, or nothing. In both questions, that is field 1 of field 1.
func imageNamedIn(question *emptypb.Empty) string {
	var outer wrapperspb.BytesValue
	var inner wrapperspb.StringValue
	if proto.Unmarshal(question.ProtoReflect().GetUnknown(), &outer) != nil || proto.Unmarshal(outer.GetValue(), &inner) != nil {
		return ""
	}
	named, _ := reference.ParseDockerRef(inner.GetValue())
	if tagged, ok := named.(reference.NamedTagged); ok && !strings.HasPrefix(inner.GetValue(), "sha256:") {
		return tagged.String()
	}
	return ""
}

// bringIn reports whether the engine has the image.
func (s imageService) bringIn(ctx context.Context, name string) (bool, error) {
	if name == "" || name == pauseImage {
		return false, nil
	}
	output, err := s.spec.Guest.Run(ctx, "sudo", config.GuestPrograms+"kubernetes-image", string(s.spec.Engine), name)
	if exit, ran := errors.AsType[*messages.ExitError](err); ran {
		err = fmt.Errorf("cannot copy %s from the engine: %s", name, exit.Stderr)
	}
	return output != "", err
}

// clients makes a listener of the guest's connections.
type clients struct {
	life    context.Context
	waiting <-chan net.Conn
}

func (c clients) Accept() (net.Conn, error) {
	select {
	case conn := <-c.waiting:
		return conn, nil
	case <-c.life.Done():
		return nil, net.ErrClosed
	}
}

func (clients) Close() error   { return nil }
func (clients) Addr() net.Addr { return &net.UnixAddr{Net: "unix", Name: config.GuestImageService} }
