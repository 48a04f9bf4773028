package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"syscall"
)

// treeState is the project's copy as it should be.
type treeState struct {
	stamps map[string]stamp
	// The paths from the root that a test has changed or removed. foretrace puts them back.
	damaged []string
}

// stamp has the time of a file's last change of status, which no program can set.
type stamp struct {
	mode    fs.FileMode
	changed syscall.Timespec
}

// walk does not enter a folder for which visit returns false.
func walk(root string, visit func(path string, found stamp) bool) {
	filepath.Walk(root, func(path string, facts fs.FileInfo, err error) error {
		if facts == nil || path == root {
			return nil
		}
		found := stamp{mode: facts.Mode()}
		if status, isKnown := facts.Sys().(*syscall.Stat_t); isKnown && !facts.IsDir() {
			found.changed = status.Ctim
		}
		if !visit(path[len(root)+1:], found) && facts.IsDir() {
			return filepath.SkipDir
		}
		return nil
	})
}

func stateOf(root string) treeState {
	state := treeState{stamps: map[string]stamp{}}
	walk(root, func(path string, found stamp) bool {
		state.stamps[path] = found
		return true
	})
	return state
}

// tidy removes what a test has made, and notes what it has changed.
func (d *driver) tidy() {
	for _, folder := range d.Scratch {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			remove(filepath.Join(folder, entry.Name()))
		}
	}
	isWhole := map[string]bool{}
	os.MkdirAll(d.Root, 0o755)
	os.Chmod(d.Root, 0o755)
	walk(d.Root, func(path string, found stamp) bool {
		known, isKnown := d.tree.stamps[path]
		if !isKnown {
			remove(filepath.Join(d.Root, path))
		}
		isWhole[path] = isKnown && found == known
		return isWhole[path]
	})
	d.tree.damaged = nil
	for path := range d.tree.stamps {
		if !isWhole[path] {
			d.tree.damaged = append(d.tree.damaged, path)
		}
	}
	sort.Strings(d.tree.damaged)
}

// A run may write this many bytes to all its files together.
const mostWritten = 1 << 30

func freeBytes(folder string) int64 {
	var disk syscall.Statfs_t
	syscall.Statfs(folder, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize)
}

// writtenBytes gives the size of the files that a test has made. It takes a while, so ask only if the disk has filled.
func (d *driver) writtenBytes() (bytes int64) {
	for _, folder := range append([]string{d.Root}, d.Scratch...) {
		filepath.Walk(folder, func(path string, facts fs.FileInfo, _ error) error {
			if _, isKnown := d.tree.stamps[strings.TrimPrefix(path, d.Root+"/")]; facts != nil && !isKnown {
				bytes += facts.Size()
			}
			return nil
		})
	}
	return bytes
}

// remove also removes folders that a test has closed.
func remove(path string) {
	if os.RemoveAll(path) == nil {
		return
	}
	filepath.WalkDir(path, func(inner string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			os.Chmod(inner, 0o700)
		}
		return nil
	})
	os.RemoveAll(path)
}
