package config

import (
	"slices"
	"strings"
)

// Overruling lists the variables that would lead a Docker client elsewhere, whatever DOCKER_HOST says.
var Overruling = []string{"DOCKER_CERT_PATH", "DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY"}

// Variables point a program on the host at this instance.
func (p Paths) Variables() Variables {
	return Variables{
		{"DOCKER_HOST", "unix://" + p.DockerSocket()},
		{"RD_INSTANCE", p.Instance},
	}
}

// Environment returns NAME=value pairs with the instance's variables, and then some more, in force.
func (p Paths) Environment(base []string, more Variables) []string {
	without := func(env []string, names ...string) []string {
		return slices.DeleteFunc(env, func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			return slices.Contains(names, name)
		})
	}
	env := without(slices.Clone(base), Overruling...)
	for _, v := range slices.Concat(p.Variables(), more) {
		env = append(without(env, v.Name), v.Name+"="+v.Value)
	}
	return env
}
