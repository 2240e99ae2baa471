package messages

// The names of the actors that receive a ServiceSpec and report at most a plain Status.
const (
	FileEvents = "file-events"
	Upkeep     = "upkeep"
	Clock      = "clock"
	DiskSpace  = "disk-space"
	Memory     = "memory"
	Subnets    = "subnets"
)
