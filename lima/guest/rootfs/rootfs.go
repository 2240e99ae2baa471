// Package rootfs holds the files from which the guest's root file system is made.
//
// Their hash names the image, and covers their paths as well as their content. So any change
// to them makes every user build a new image, and discards every saved guest.
//
// It is rd's own wiring and may change in any release.
package rootfs

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
)

// Recipe holds the folder "recipe": the guest's packages, its own files, and the scripts that build it.
//
//go:embed all:recipe
var Recipe embed.FS

// Cloud holds the folder "cloud": the scripts that apply the recipe to a cloud image.
//
//go:embed cloud
var Cloud embed.FS

// Hash identifies Recipe or Cloud.
func Hash(files embed.FS) string {
	hash := sha256.New()
	// Embedded files cannot fail to be read.
	_ = fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := files.ReadFile(path)
		fmt.Fprintf(hash, "%s %d %s", path, len(content), content)
		return nil
	})
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}
