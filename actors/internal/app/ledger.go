package app

import (
	"fmt"

	"example.com/rd/config"
	"example.com/rd/config/store"
	"example.com/rd/messages"
)

// Deleted is the change by which a finished deletion is written off.
const Deleted messages.Change = "deleted"

// Desired is what the user last asked for. Its JSON is a stored format.
type Desired struct {
	Generation int64 `json:"generation"`
	Running    bool  `json:"running"`
	// RebootedAt and DeleteAt are as in messages.VMSpec.
	RebootedAt int64 `json:"rebootedAt"`
	DeleteAt   int64 `json:"deleteAt"`
	// SettingsText is the last good rd.toml, which stays in force while the file is invalid.
	SettingsText string `json:"settings"`

	Settings config.Settings `json:"-"`
}

// Checker is the part of *lima.Instance that a request is checked against.
type Checker interface {
	GuestAlive() bool
	CheckOwner() error
	CheckDiskSize(config.Size) error
}

// Ledger keeps the desired state on disk. Writing needs the daemon's lock.
type Ledger struct {
	Paths    config.Paths
	Instance Checker
}

// Read returns what is stored. A record that is missing or damaged means a stopped VM.
func (l Ledger) Read() (Desired, error) {
	d, err := store.ReadOrZero[Desired](l.Paths.State())
	if err != nil {
		return Desired{}, err
	}
	file, err := config.Parse(l.Paths.State(), d.SettingsText)
	if err != nil {
		d.Running, d.SettingsText, file.Settings = false, "", config.Defaults()
	}
	d.Settings = file.Settings
	return d, nil
}

// Open is Read, with the settings that are in rd.toml now if they will do. A
// guest that is running keeps its own: a crash of ours must not reboot it.
func (l Ledger) Open() (Desired, error) {
	d, err := l.Read()
	if err != nil {
		return Desired{}, err
	}
	if file, err := l.load(d); err == nil && file.Text != "" && file.Text != d.SettingsText && !l.Instance.GuestAlive() {
		d, _ = l.Apply(d, reload) // on failure, what was stored stays in force
	}
	return d, nil
}

const reload messages.Change = "reload"

func (l Ledger) load(d Desired) (config.File, error) {
	file, err := config.Load(l.Paths.Config)
	if err == nil && d.DeleteAt == 0 {
		err = l.Instance.CheckDiskSize(file.Settings.VM.Disk)
	}
	return file, err
}

// Apply stores a change and returns the new state, or the old one with an error.
func (l Ledger) Apply(from Desired, change messages.Change) (Desired, error) {
	next := from
	next.Generation++
	switch change {
	case messages.Start, messages.Reboot, reload:
		file, err := l.load(from)
		if err != nil {
			return from, err
		}
		next.SettingsText, next.Settings = file.Text, file.Settings
		next.Running = next.Running || change != reload
		if change == messages.Reboot {
			next.RebootedAt = next.Generation
		}
	case messages.Stop:
		next.Running = false
	case messages.Delete:
		next.Running, next.DeleteAt = false, next.Generation
	case Deleted:
		next.Generation, next.DeleteAt = from.Generation, 0
	case messages.Check:
	}
	if change == messages.Start || change == messages.Reboot || change == messages.Delete {
		if err := l.Instance.CheckOwner(); err != nil {
			return from, err
		}
	}

	switch err := store.Write(l.Paths.State(), next); {
	case err == nil, change == messages.Check:
	case next.Running && change != Deleted:
		return from, fmt.Errorf("saving the request: %w", err)
	default:
		// A full disk must not prevent a stop, nor leave a finished deletion to be done again
		// on a new disk. No record means stopped, and removing one takes no room.
		if store.Remove(l.Paths.State()) != nil {
			next.Running = false
		}
	}
	return next, nil
}
