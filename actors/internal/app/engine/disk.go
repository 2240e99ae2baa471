package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"example.com/rd/config"
	"example.com/rd/messages"
)

// swarmFile is on the data disk from before a swarm is made until after it has been left.
const swarmFile = "/var/lib/rd/swarm"

// recordScript waits for the data disk, and records its image store unless it has a record: $1 on a new disk, and $2 on one that
// Docker has used. It then prints that record and swarmFile. A full disk may refuse the second, which loses nothing.
const recordScript = `
until mountpoint --quiet /var/lib/docker; do [ ! -e /run/rd/data-problem ] || exit 0; sleep 0.2; done
record() { echo "$1" >"$0.new" && sync "$0.new" && mv "$0.new" "$0" && sync /var/lib/rd; }
if [ -s "$0" ]; then :; elif [ -e /var/lib/docker/engine-id ]; then record "$2" || echo "$0:$2"; else record "$1"; fi
grep -s '' "$0" ` + swarmFile + ` || true`

var errNotMounted = errors.New("the data disk is not mounted")

// diskState is what the data disk says of how dockerd must run, whatever the settings are.
type diskState struct {
	store config.ImageStore
	swarm bool
}

// readGuest returns the state of the data disk, and the hash of the setup that the guest has. The hash spares a resumed guest the
// configure script, which takes half a second to start under emulation. It may be stale while an earlier apply still runs.
func readGuest(ctx context.Context, guest messages.Guest, settings config.Engine) (disk diskState, appliedHash string, err error) {
	output, err := guest.Run(ctx, "grep", "-s", "", hashFile, config.GuestImageStore, swarmFile)
	// grep fails if one of the files is missing, and still prints the others.
	if _, ran := errors.AsType[*messages.ExitError](err); err != nil && !ran {
		return disk, "", err
	}
	if !strings.Contains(output, config.GuestImageStore) {
		forNew, forUsed := firstStores(settings)
		more, err := guest.Run(ctx, "sudo", "sh", "-ec", recordScript, config.GuestImageStore, string(forNew), string(forUsed))
		if err != nil {
			return disk, "", err
		}
		output += more
	}
	files := map[string]string{}
	for line := range strings.Lines(output) {
		name, content, _ := strings.Cut(strings.TrimSpace(line), ":")
		files[name] = content
	}
	disk = diskState{store: config.ImageStore(files[config.GuestImageStore]), swarm: files[swarmFile] != ""}
	switch disk.store {
	case config.ClassicStore, config.ContainerdStore:
		return disk, files[hashFile], nil
	case "":
		return disk, "", errNotMounted
	}
	return disk, "", invalidSettings{errors.New(config.GuestImageStore + " in the guest names an unknown image store; upgrade rd")}
}

// firstStores returns the store for a disk that has no record: for a new one, and for one that an earlier release has used.
func firstStores(settings config.Engine) (forNew, forUsed config.ImageStore) {
	switch feature := gjson.Get(settings.DaemonJSON, "features."+storeFeature); {
	case feature.Bool():
		return config.ContainerdStore, config.ContainerdStore
	case feature.Exists(), gjson.Get(settings.DaemonJSON, "storage-driver").Exists(), gjson.Get(settings.DaemonJSON, "userns-remap").Exists():
		return config.ClassicStore, config.ClassicStore
	}
	return config.ContainerdStore, config.ClassicStore
}
