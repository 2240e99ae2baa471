// Package upkeep is the actor that groups the guest's housekeeping jobs.
//
// It owns nothing. It passes each ServiceSpec on to its children and reports their
// merged Status. A crash of it restarts them, which costs nothing.
package upkeep

import (
	"example.com/rd/actors/internal/app/upkeep/clock"
	"example.com/rd/actors/internal/app/upkeep/diskspace"
	"example.com/rd/actors/internal/app/upkeep/memory"
	"example.com/rd/actors/internal/app/upkeep/subnets"
	"example.com/rd/actors/internal/lib/actor"
	"example.com/rd/config/paths"
	"example.com/rd/messages"
	"example.com/rd/supervisor"
)

// Spec describes the actor and its children.
func Spec(paths paths.Paths) supervisor.Spec {
	return actor.Spec(messages.Upkeep, actor.Group,
		clock.Spec(),
		diskspace.Spec(),
		memory.Spec(paths),
		subnets.Spec(),
	)
}
