//go:build unix

package heart

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/rd/config/environ"
)

const handoverVariable = "RD_HANDOVER"

// handover is what one of our processes tells the next, through the environment.
type handover struct {
	LockFD int `json:"lockFd"`
	// BeatFD is set for the daemon.
	BeatFD int `json:"beatFd"`

	// Respawns counts the daemons that have died under this heart.
	Respawns int `json:"respawns"`
	// LastDeath and DiedAt are about the latest of them.
	LastDeath string    `json:"lastDeath"`
	DiedAt    time.Time `json:"diedAt"`
}

// takeHandover also clears the variable, which means nothing to our children.
func takeHandover() (h handover, ok bool) {
	ok = json.Unmarshal([]byte(os.Getenv(handoverVariable)), &h) == nil && h.LockFD > 0
	_ = os.Unsetenv(handoverVariable)
	return h, ok
}

// environment makes our folders absolute, as the next process starts in /.
func (h handover) environment() []string {
	encoded, _ := json.Marshal(h) // plain fields cannot fail
	env := environ.User()
	for i, pair := range env {
		if name, value, found := strings.Cut(pair, "="); found {
			env[i] = name + "=" + environ.Absolute(name, value)
		}
	}
	return append(env, handoverVariable+"="+string(encoded))
}

var installedPath = sync.OnceValue(func() string {
	path, _ := os.Executable() // without it, the running file serves
	return path
})

// ThisProgram is a path to the very program that is running, even after an upgrade has replaced its file.
func ThisProgram() string {
	installed, installedErr := os.Stat(installedPath())
	running, runningErr := statRunning()
	if installedErr == nil && runningErr == nil && os.SameFile(installed, running) {
		return installedPath()
	}
	return runningFile()
}

// statRunning opens the file, as under an emulator of our architecture a plain stat finds the emulator.
func statRunning() (os.FileInfo, error) {
	file, err := os.Open(runningFile())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Stat()
}

// newestProgram is the file that is installed now, if there still is one.
func newestProgram() string {
	if _, err := os.Stat(installedPath()); err != nil {
		return runningFile()
	}
	return installedPath()
}

func heartArgs(instance string) []string {
	return []string{installedPath(), "daemon", "run", "--instance", instance}
}

func daemonArgs(instance string) []string {
	return []string{installedPath(), "daemon", "serve", "--instance", instance}
}
