package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// The binaries that were used last are kept. Each takes a few megabytes.
const keptBinaries = 24

// binary is the result of compiling a package's tests: a path, or a refusal.
type binary struct {
	key, path string
	refused   error
}

func digest(parts ...interface{}) string {
	text, _ := json.Marshal(parts)
	return fmt.Sprintf("%x", sha256.Sum256(text))[:24]
}

// binaryFor gives the path of the test binary of a package, with these edits, and with counters if they are wanted.
func (d *driver) binaryFor(tested *listedPackage, edits map[string][]byte, counts bool) (string, error) {
	key := digest(tested.Dir, edits, counts)
	for at, known := range d.binaries {
		if known.key == key {
			d.binaries = append(append(d.binaries[:at], d.binaries[at+1:]...), known)
			return known.path, known.refused
		}
	}
	// The name ends as the go command would end it, since some code looks whether it runs in a test.
	path := filepath.Join(d.Work, key+".test")
	err := d.compile(tested, edits, counts, path)
	if err != nil && !errors.As(err, new(refusal)) {
		return "", err
	}
	if d.binaries = append(d.binaries, binary{key, path, err}); len(d.binaries) > keptBinaries {
		os.Remove(d.binaries[0].path)
		d.binaries = d.binaries[1:]
	}
	return path, err
}

func (d *driver) compile(tested *listedPackage, edits map[string][]byte, counts bool, out string) error {
	var files overlay
	text, err := os.ReadFile(d.Testing)
	if err == nil {
		err = json.Unmarshal(text, &files)
	}
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(d.Work, "overlay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	for _, path := range d.built(tested) {
		original, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		index, source := d.indices[path], original
		if edited, isEdited := edits[d.Sources[index]]; isEdited {
			source = edited
		}
		if source = withOwnLines(source); counts {
			source = withCounters(source, index)
		}
		if !bytes.Equal(source, original) {
			if err := files.put(path, fmt.Sprintf("%s/%d.go", folder, index), source); err != nil {
				return err
			}
		}
	}
	if err := files.write(folder + "/overlay.json"); err != nil {
		return err
	}
	arguments := []string{"-c", "-vet=off", "-ldflags=-s -w", "-overlay", folder + "/overlay.json", "-o", out}
	if counts {
		// Nothing is timed in this binary, and optimising is much of the compiler's work.
		arguments = append(arguments, "-gcflags="+tested.Module.Path+"/...=-N -l -dwarf=false")
	}
	_, err = d.goCommand("test", append(arguments, tested.Dir)...)
	return err
}
