package config

import (
	"os"
	"slices"
	"strings"

	"example.com/rd/config/paths"
)

// Overruling lists the variables that would lead a Docker client elsewhere, whatever DOCKER_HOST says.
var Overruling = []string{"DOCKER_CERT_PATH", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY"}

// InstanceVariables point a program on the host at this instance.
func InstanceVariables(p paths.Paths) Variables {
	return Variables{
		{"DOCKER_HOST", "unix://" + p.DockerSocket()},
		// Also while there is no cluster, so that a script cannot reach another.
		{"KUBECONFIG", p.Kubeconfig()},
		{"RD_INSTANCE", p.Instance},
		// Where rd itself runs in a container, Testcontainers would look for ports at the guest's bridge.
		{"TESTCONTAINERS_HOST_OVERRIDE", "localhost"},
		// Testcontainers binds the socket into a container, where only the guest's path means anything.
		{"TESTCONTAINERS_DOCKER_SOCKET_OVERRIDE", "/var/run/docker.sock"},
	}
}

// Environment returns NAME=value pairs with the instance's variables, and then some more, in force.
func Environment(p paths.Paths, base []string, more Variables) []string {
	without := func(env []string, names ...string) []string {
		return slices.DeleteFunc(env, func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return slices.Contains(names, name)
		})
	}
	env := without(slices.Clone(base), Overruling...)
	for _, v := range slices.Concat(InstanceVariables(p), more) {
		env = append(without(env, v.Name), v.Name+"="+v.Value)
	}
	return env
}

// rd points LIMA_HOME at a folder of its own, which the user's limactl must never take for theirs.
var usersLimaHome, userHasLimaHome = os.LookupEnv("LIMA_HOME")

// UsersEnviron is os.Environ without rd's own change to it.
func UsersEnviron() []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "LIMA_HOME=") })
	if userHasLimaHome {
		env = append(env, "LIMA_HOME="+usersLimaHome)
	}
	return env
}

// SSHAgentSocket is the socket that a value of network.sshAgent stands for, or empty.
func SSHAgentSocket(p paths.Paths, setting string) string {
	switch setting {
	case Auto:
		return p.UsersAgent
	case None:
		return ""
	}
	return p.Expand(setting)
}
