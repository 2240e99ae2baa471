package messages

// ConfigWatcher is the actor's name.
const ConfigWatcher = "config-watcher"

// Edited goes from the config-watcher to the root, and on to the app.
type Edited struct {
	// Data is what rd.toml held once it had stopped changing.
	Data []byte
}
