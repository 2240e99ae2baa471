//go:build linux

package fileserver

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rd/config"
)

// Folders says what the guest may reach. All paths are absolute and clean.
type Folders struct {
	Shares config.Shares
	// Hidden files and folders do not exist for the guest, which cannot create them either.
	Hidden []string
}

// ShareName returns the name of a share's folder in the mount.
func ShareName(path string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(path))) }

// rule is what Folders says about one file.
type rule struct {
	hidden bool
	// pinned is on the way to a share or a hidden file. To rename or replace it would change what those paths mean.
	pinned bool
	// share is the root of a share. Its writable holds for all below it.
	share, writable bool
}

// rules are found by a file's path, which has no links, and by its identity, which covers other spellings and other names.
type rules struct {
	folders Folders
	// roots has the path of each share by its name.
	roots  map[string]string
	byPath map[string]rule
	byFile map[fileID]rule
}

// resolve follows the host's links as they are now. What was hidden stays so under a new name, for as long as it is listed.
func (rs *rules) resolve(folders Folders) {
	byFile := map[fileID]rule{}
	for id, old := range rs.byFile {
		if old.hidden && slices.Equal(folders.Hidden, rs.folders.Hidden) {
			byFile[id] = rule{hidden: true}
		}
	}
	*rs = rules{folders: folders, roots: map[string]string{}, byPath: map[string]rule{}, byFile: byFile}
	for _, share := range folders.Shares {
		root := rs.pin(share.Path)
		r := rs.byPath[root]
		r.share, r.writable = true, share.Writable && (!r.share || r.writable)
		rs.byPath[root], rs.roots[ShareName(share.Path)] = r, root
	}
	for _, path := range folders.Hidden {
		rs.byPath[rs.pin(path)] = rule{hidden: true}
	}
	for path, r := range rs.byPath {
		if info, err := lstat(path); err == nil {
			rs.byFile[info.id()] = r
		}
	}
}

// pin marks each name that is met on the way to a path, links included, and returns where that leads.
func (rs *rules) pin(path string) string {
	const maxLinks = 40
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		r := rs.byPath[next]
		r.pinned = true
		rs.byPath[next], rest = r, rest[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			at = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at
}

func (rs *rules) of(path string, id fileID) rule {
	byPath, byFile := rs.byPath[path], rs.byFile[id]
	if !byPath.share {
		byPath.share, byPath.writable = byFile.share, byFile.writable
	}
	byPath.hidden, byPath.pinned = byPath.hidden || byFile.hidden, byPath.pinned || byFile.pinned
	return byPath
}

// allows says what may be done with a path, whichever file has it. A share inside a hidden folder is still shared.
func (rs *rules) allows(path string) (read, write bool) {
	for ; ; path = filepath.Dir(path) {
		if r := rs.byPath[path]; r.share || r.hidden || path == "/" {
			return r.share, r.writable
		}
	}
}
