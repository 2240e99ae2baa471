package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/actors/internal/lib/cluster"
	"example.com/rd/actors/internal/lib/kubeconfig"
	"example.com/rd/config"
	"example.com/rd/messages"
	"example.com/rd/messages/control"
)

// retryPause comes after a set-up that has failed.
const retryPause = 30 * time.Second

// errLost is no failure: another spec is on its way.
var errLost = errors.New("the connection to the guest was lost")

// session brings one spec about. It may be cut short anywhere, and the next takes up from there.
type session struct {
	*Kubernetes
	spec   messages.KubernetesSpec
	record cluster.Record
	// version is that of the programs in the guest.
	version config.Version
	// stuck is why the cluster stays at its earlier version, or empty.
	stuck string
	// warnings are about the kubeconfig and that version.
	warnings []string
}

func (s *session) run(ctx context.Context) {
	for {
		err := s.pursue(ctx)
		pause := time.Second
		if err == nil || ctx.Err() != nil {
			return
		} else if !errors.Is(err, errLost) && !errors.Is(err, errRenewalDue) {
			s.report(messages.No(control.ReasonFailed, err.Error()))
			pause = retryPause
		}
		if !actor.Sleep(ctx, pause) {
			return
		}
	}
}

func (s *session) report(finding messages.Finding) {
	failure := ""
	if finding.Reason == control.ReasonFailed {
		failure = finding.Message
	}
	idle := finding.Reason == messages.ReasonDisabled && len(s.warnings) == 0
	s.update(func(status *messages.KubernetesStatus) {
		status.Generation, status.Guest, status.Finding = s.spec.Generation, s.spec.Guest, finding
		status.Failure, status.Idle, status.Warnings = cmp.Or(failure, s.stuck), idle, s.warnings
	})
}

func (s *session) stage(text string) { s.report(messages.No(messages.ReasonStarting, text)) }

func (s *session) warn(err error) {
	if err != nil {
		s.warnings = append(s.warnings, err.Error())
	}
}

func (s *session) pursue(ctx context.Context) error {
	s.stuck, s.warnings = "", nil
	spec := s.spec
	if !spec.Running || !spec.Settings.Enabled {
		s.gateway.close()
		s.update(func(status *messages.KubernetesStatus) { status.Ports, status.Forwards = nil, nil })
	}
	if spec.Running && spec.Guest == nil {
		s.report(messages.No(messages.ReasonWaitingForVM, "waiting for the VM"))
		return nil
	}
	if spec.Running && cluster.ResetDue(s.Paths) {
		s.report(messages.No(messages.ReasonStopping, "deleting the cluster"))
		if _, err := s.script(ctx, nil, "reset"); err != nil {
			return err
		}
		if err := cluster.FinishReset(s.Paths); err != nil {
			return err
		}
	}
	switch {
	case spec.Running && spec.Settings.Enabled:
		return s.serve(ctx)
	case spec.Running:
		s.report(messages.No(messages.ReasonStopping, "stopping Kubernetes"))
		if _, err := s.script(ctx, nil, "stop"); err != nil {
			return err
		}
	}
	if spec.Deleted || !spec.Settings.Enabled {
		s.warn(kubeconfig.Of(s.Paths).Remove(ctx))
	}
	if spec.Settings.Enabled {
		s.report(messages.No(messages.ReasonStopped, ""))
	} else {
		s.report(messages.No(messages.ReasonDisabled, ""))
	}
	return nil
}

// script runs a command of the guest's kubernetes script, with an input that may be nil.
func (s *session) script(ctx context.Context, input io.Reader, args ...string) (string, error) {
	if input == nil {
		input = strings.NewReader("")
	}
	output, err := s.spec.Guest.Feed(ctx, input, append([]string{"sudo", config.GuestPrograms + "kubernetes"}, args...)...)
	if exit, ran := errors.AsType[*messages.ExitError](err); ran {
		return "", fmt.Errorf("the guest failed at the step %q of Kubernetes: %s. rd keeps trying", args[0], exit.Stderr)
	} else if err != nil {
		return "", errLost
	}
	return strings.TrimSpace(output), nil
}
