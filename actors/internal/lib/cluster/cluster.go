// Package cluster keeps what the host knows of the Kubernetes cluster on the data disk, and judges changes to it.
package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"example.com/rd/config"
	"example.com/rd/config/paths"
	"example.com/rd/config/store"
)

// leastMemory leaves the pods about half.
const leastMemory = 2 * config.GiB

// Record is zero while there is no cluster. Its JSON is a stored format.
type Record struct {
	// Version is the newest that has served the data.
	Version config.Version `json:"version"`
	// Furnished says that the cluster has had its DNS and its storage class, which are then the user's to change.
	Furnished bool `json:"furnished"`
	// Port is the API's on the host.
	Port int  `json:"port"`
	Keys Keys `json:"keys"`
}

// Read returns a zero Record for a cluster that is to be reset. One that is damaged
// is zero too: that costs the keys, which are replaced, and none of the data.
func Read(paths paths.Paths) (Record, error) {
	if ResetDue(paths) {
		return Record{}, nil
	}
	return store.ReadOrZero[Record](paths.ClusterRecord())
}

// Write replaces the record.
func (r Record) Write(paths paths.Paths) error { return store.Write(paths.ClusterRecord(), r) }

// AskReset reports whether there is a cluster to reset.
func AskReset(paths paths.Paths) (bool, error) {
	if _, err := os.Stat(paths.ClusterRecord()); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return true, store.Write(paths.ClusterReset(), true)
}

// ResetDue is true from AskReset until FinishReset.
func ResetDue(paths paths.Paths) bool {
	_, err := os.Stat(paths.ClusterReset())
	return err == nil
}

// FinishReset is for when the guest has deleted the data.
func FinishReset(paths paths.Paths) error {
	if err := store.Remove(paths.ClusterRecord()); err != nil {
		return err
	}
	return store.Remove(paths.ClusterReset())
}

// Wanted is the version that a value of kubernetes.version asks of this cluster. Its patch is open only for a new minor version.
func (r Record) Wanted(setting config.Version) config.Version {
	switch unset := setting == (config.Version{}); {
	case unset && r.CheckStep(config.DefaultKubernetes) == nil:
		return config.DefaultKubernetes
	case unset, setting == config.Version{Minor: r.Version.Minor, Patch: config.AnyPatch}:
		return r.Version
	}
	return setting
}

// CheckStep refuses a version that the cluster's data is not made for.
func (r Record) CheckStep(to config.Version) error {
	const afresh = "or start afresh: `rd set kubernetes.enabled=false`, then `rd kubernetes reset`"
	switch from := r.Version; {
	case from == config.Version{}:
	case to.Minor < from.Minor, to.Minor == from.Minor && to.Patch < from.Patch:
		return fmt.Errorf("the cluster has Kubernetes %s, and cannot go back to %s; write %[1]q, %[3]s", from, to, afresh)
	case to.Minor > from.Minor+1:
		return fmt.Errorf(`the cluster has Kubernetes %s, and cannot skip to %s; upgrade to "1.%d" first, %s`, from, to, from.Minor+1, afresh)
	}
	return nil
}

// Check refuses settings that the cluster cannot follow, and names the key at fault.
func Check(paths paths.Paths, s config.Settings) (key string, err error) {
	if !s.Kubernetes.Enabled {
		return "", nil
	}
	if s.VM.Memory < leastMemory {
		return config.EnabledKey, fmt.Errorf("a Kubernetes cluster needs more memory than %s; set vm.memory to %q or more", s.VM.Memory, leastMemory)
	}
	record, _ := Read(paths) // the actor reports one that cannot be read, and Docker runs meanwhile
	return config.VersionKey, record.CheckStep(record.Wanted(s.Kubernetes.Version))
}
