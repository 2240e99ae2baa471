package dockerproxy

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestOnlyThePathsOfBindsAreRewritten(t *testing.T) {
	const definition = `{"Cmd": ["/old"], "New": 12345678901234567890, "DriverOpts": {"o": "ro,bind", "device": "/HOST"}, "HostConfig": {
		"Binds": ["/old", "name:/old", "/HOST:/old:ro"],
		"Mounts": [{"Type": "volume", "Source": "/old", "VolumeOptions": {"DriverConfig": {"Options": {"o": "addr=a", "device": "/old"}}}},
			{"Type": "bind", "Source": "/HOST"}]}}`
	body, err := rewriteBinds([]byte(definition), func(path string) (string, error) {
		return strings.NewReplacer("HOST", `"guest"`, "old", "wrong").Replace(path), nil
	})
	assert.NilError(t, err)
	assert.Equal(t, string(body), strings.ReplaceAll(definition, "HOST", `\"guest\"`))
}
