package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sort"
	"strings"
)

// listedPackage is a part of what `go list -json` prints.
type listedPackage struct {
	Dir, ImportPath, ForTest                     string
	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	Deps                                         []string
	Module                                       *struct {
		Path, Version string
		Main          bool
	}
	Error      *struct{ Err string }
	DepsErrors []struct{ Err string }
}

type packageList struct {
	byImportPath map[string]*listedPackage
	// The packages of the project that have tests, by their folder.
	tested map[string]*listedPackage
}

// goCommand runs the go command, and gives what it printed. An error of the type refusal holds its complaint.
func (d *driver) goCommand(verb string, arguments ...string) ([]byte, error) {
	command := exec.Command(d.Go, append(append([]string{verb}, d.Flags...), arguments...)...)
	var complaint bytes.Buffer
	command.Dir, command.Stderr = d.Root, &complaint
	// With no home it keeps no telemetry. Other workers are timing their tests, so it takes only two processors.
	command.Env = append(os.Environ(), "HOME=", "PWD="+d.Root, "GOMAXPROCS=2", "GOGC=400", "GOTMPDIR="+d.Work)
	printed, err := command.Output()
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return printed, err
	}
	if text := complaint.String(); !exit.Exited() || strings.Contains(text, "no space left on device") {
		return nil, fmt.Errorf("go %s: %w: %s", verb, err, strings.Replace(text, "no space", "No space", 1))
	}
	return nil, refusal(firstLines(complaint.String()))
}

// refusal is a fault of the project, and not of the driver or the machine.
type refusal string

func (r refusal) Error() string { return string(r) }

func firstLines(complaint string) string {
	var kept []string
	for _, line := range strings.Split(complaint, "\n") {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") && len(kept) < 3 {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}

func (d *driver) listPackages() (*packageList, error) {
	if d.packages != nil {
		return d.packages, nil
	}
	printed, err := d.goCommand("list", "-e", "-json", "-deps", "-test", "./...")
	if err != nil {
		return nil, err
	}
	list := &packageList{map[string]*listedPackage{}, map[string]*listedPackage{}}
	for decoder := json.NewDecoder(bytes.NewReader(printed)); ; {
		next := &listedPackage{}
		if err := decoder.Decode(next); err == io.EOF {
			break
		} else if err != nil {
			return nil, err
		}
		list.byImportPath[next.ImportPath] = next
		if next.isOwn() && next.ForTest == "" && len(next.testFiles()) > 0 {
			list.tested[next.Dir] = next
		}
	}
	d.packages = list
	return list, nil
}

func (p *listedPackage) isOwn() bool {
	return p.Module != nil && p.Module.Main
}

func (p *listedPackage) paths(lists ...[]string) (paths []string) {
	for _, names := range lists {
		for _, name := range names {
			paths = append(paths, p.Dir+"/"+name)
		}
	}
	return paths
}

func (p *listedPackage) testFiles() []string {
	return p.paths(p.TestGoFiles, p.XTestGoFiles)
}

// linked gives the packages in the test binary of one.
func (l *packageList) linked(tested *listedPackage) []*listedPackage {
	found, seen := []*listedPackage{tested}, map[string]bool{tested.ImportPath: true}
	if main := l.byImportPath[tested.ImportPath+".test"]; main != nil {
		for _, name := range main.Deps {
			// A package that is compiled again for a test is listed as "path [tested.test]".
			name, _, _ = strings.Cut(name, " ")
			if next := l.byImportPath[name]; next != nil && !seen[name] {
				found, seen[name] = append(found, next), true
			}
		}
	}
	return found
}

// problem says why the tests of a package cannot be compiled, if that is already known.
func (l *packageList) problem(tested *listedPackage) string {
	for _, listed := range []*listedPackage{tested, l.byImportPath[tested.ImportPath+".test"]} {
		if listed != nil && listed.Error != nil {
			return firstLines(listed.Error.Err)
		}
		if listed != nil && len(listed.DepsErrors) > 0 {
			return firstLines(listed.DepsErrors[0].Err)
		}
	}
	return ""
}

// built gives the whole paths of the project's files in the test binary of a package.
func (d *driver) built(tested *listedPackage) (own []string) {
	paths := tested.testFiles()
	for _, linked := range d.packages.linked(tested) {
		paths = append(paths, linked.paths(linked.GoFiles, linked.CgoFiles)...)
	}
	for _, path := range paths {
		if _, isSource := d.indices[path]; isSource {
			own = append(own, path)
		}
	}
	sort.Strings(own)
	return own
}
