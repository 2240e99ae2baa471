package fileevents

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"example.com/rd/config"
)

// maxWatches leaves some of the host's watches for the user's editor when a container binds a whole home folder.
const maxWatches = 20_000

// unwatched names folders that are large and that people do not edit. One is still watched if a container binds it directly.
var unwatched = []string{".git", "node_modules"}

// watcher watches trees and single files. The zero watcher watches nothing, and holds nothing of the host's.
type watcher struct {
	notify *fsnotify.Watcher
	roots  []string
	// folders has the number of watches that each folder takes, and watches is their sum.
	folders map[string]int
	watches int
	problem error
}

func (w *watcher) close() {
	if w.notify != nil {
		w.notify.Close()
	}
	*w = watcher{}
}

func (w *watcher) events() <-chan fsnotify.Event {
	if w.notify == nil {
		return nil
	}
	return w.notify.Events
}

func (w *watcher) errors() <-chan error {
	if w.notify == nil {
		return nil
	}
	return w.notify.Errors
}

func (w *watcher) isBound(path string) bool {
	return slices.ContainsFunc(w.roots, func(root string) bool { return config.Within(root, path) })
}

func (w *watcher) setRoots(roots []string) {
	if len(roots) == 0 {
		w.close()
		return
	}
	if w.notify == nil {
		notify, err := fsnotify.NewWatcher()
		if err != nil {
			w.problem = fmt.Errorf("%w; raise the host's fs.inotify.max_user_instances", err)
			return
		}
		w.notify, w.folders = notify, map[string]int{}
	}
	before, incomplete := w.roots, w.problem != nil
	w.roots, w.problem = roots, nil
	for folder := range w.folders {
		if !w.isBound(folder) && !slices.ContainsFunc(roots, func(root string) bool { return filepath.Dir(root) == folder }) {
			w.forget(folder)
		}
	}
	for _, root := range roots {
		if slices.Contains(before, root) && !incomplete {
			continue
		}
		// The parent is watched because an editor or a build may replace the root, which ends a watch on it.
		w.add(filepath.Dir(root))
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			w.addTree(root)
		}
	}
}

func (w *watcher) forget(folder string) {
	_ = w.notify.Remove(folder) // The watch may have ended with the folder.
	w.watches -= w.folders[folder]
	delete(w.folders, folder)
}

func (w *watcher) add(folder string) bool {
	cost := watchesFor(folder)
	watches := w.watches - w.folders[folder] + cost
	if watches > maxWatches {
		w.problem = fmt.Errorf("they bind more folders than the limit of %d; bind smaller ones", maxWatches)
		return false
	}
	err := w.notify.Add(folder)
	if errors.Is(err, syscall.ENOSPC) {
		w.problem = errors.New("the host is out of watches; raise its fs.inotify.max_user_watches")
	}
	if err == nil {
		w.folders[folder], w.watches = cost, watches
	}
	return err == nil
}

// watchesFor returns how many watches a folder takes. On macOS each of its files takes one too.
func watchesFor(folder string) int {
	if runtime.GOOS != "darwin" {
		return 1
	}
	entries, _ := os.ReadDir(folder) // If this fails, so does the watch.
	return 1 + len(entries)
}

// addTree watches a tree breadth first, in case not all of it fits. It returns up to maxPending of the files in it.
func (w *watcher) addTree(root string) (files []string) {
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		if !w.add(queue[0]) {
			continue
		}
		entries, _ := os.ReadDir(queue[0]) // The folder may have been removed again.
		for _, entry := range entries {
			switch path := filepath.Join(queue[0], entry.Name()); {
			case entry.IsDir() && !slices.Contains(unwatched, entry.Name()):
				queue = append(queue, path)
			case !entry.IsDir() && len(files) < maxPending:
				files = append(files, path)
			}
		}
	}
	return files
}

// changed follows folders that come and go, and returns the paths to tell the guest of.
func (w *watcher) changed(event fsnotify.Event) []string {
	path := event.Name
	if !w.isBound(path) {
		return nil
	}
	if w.folders[path] > 0 && event.Has(fsnotify.Remove|fsnotify.Rename) {
		for folder := range w.folders {
			if config.Within(path, folder) {
				w.forget(folder)
			}
		}
	}
	if info, err := os.Lstat(path); event.Has(fsnotify.Create) && err == nil && info.IsDir() && !slices.Contains(unwatched, info.Name()) {
		// Its first files may be there before it is watched.
		return append([]string{path}, w.addTree(path)...)
	}
	return []string{path}
}
