package messages

// The names of the root, and of the actors whose messages are of other packages' types.
const (
	Root = "root"
	// Control receives a control.Status.
	Control = "control"
	// LogRotator receives a config.Logs.
	LogRotator = "log-rotator"
)
