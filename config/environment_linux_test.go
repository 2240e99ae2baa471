package config

import (
	"testing"

	"gotest.tools/v3/assert"

	"example.com/rd/config/paths"
)

func TestAProgramsEnvironmentLeadsToThisInstanceAlone(t *testing.T) {
	p := paths.Paths{Instance: "work", Sockets: "/run"}
	got := Environment(p, []string{"DOCKER_CONTEXT=production", "DOCKER_TLS_VERIFY=1", "DOCKER_HOST=tcp://far", "KEPT=1", "MINE=old"}, Variables{{"MINE", "new"}})
	assert.DeepEqual(t, got, []string{"KEPT=1", "DOCKER_HOST=unix://" + p.DockerSocket(), "KUBECONFIG=kubeconfig", "RD_INSTANCE=work", "TESTCONTAINERS_HOST_OVERRIDE=localhost", "TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE=/var/run/docker.sock", "MINE=new"})
}
