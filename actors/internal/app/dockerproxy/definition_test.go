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

func TestADefinitionIsReadAsTheEngineReadsIt(t *testing.T) {
	for _, definition := range []string{
		`{"hostconfig": {"BINDS": ["/HOST:/a"]}}`,
		`{"Host\u0043onfig": {"mounts": [{"type": "bind", "source": "/HOST"}]}}`,
		`{"HostConfig": {"Binds": []}, "HostConfig": {"Binds": null, "Binds": ["/HOST:/a"]}}`,
		`{"HostConfig": {"Mounts": [{"Type": "tmpfs", "Type": "bind", "Source": "/HOST"}]}}`,
		`{"Image": "a", "Binds": ["/HOST:/a", "/HOST:/b"], "Mounts": [{"Source": "/HOST", "Type": "bind"}]}`,
		`{"driveropts": {"o": "ro", "o": "rbind", "device": "/HOST", "DEVICE": "/old"}}`,
		`{"HostConfig": {"Mounts": [{"Type": "volume", "volumeoptions": {"driverconfig": {"options": {"device": "/HOST", "o": "bind"}}}}]}}`,
		`{"TaskTemplate": {"ContainerSpec": {"Mounts": [{"Source": "/HOST"}, {"Type": "BIND", "Source": "/HOST"}]}}}`,
	} {
		for _, around := range [][2]string{{"", ""}, {" \r\n", "\n"}, {"", "}"}} {
			body, err := rewriteBinds([]byte(around[0]+definition+around[1]), func(path string) (string, error) {
				return strings.NewReplacer("HOST", "guest", "old", "wrong").Replace(path), nil
			})
			assert.NilError(t, err)
			assert.Equal(t, string(body), strings.ReplaceAll(definition, "HOST", "guest"))
		}
	}
}
