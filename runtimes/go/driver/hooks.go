package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
)

// hooks are the statements that go first in functions of the package testing. Only that package knows when a benchmark's
// timer runs and when a check fails.
var hooks = map[string]string{
	"tRunner":      "foretrace.enterTest(t, t.name)",
	"newMatcher":   "matchString = foretrace.matcher(matchString)",
	"common.Fail":  "foretrace.fail()",
	"B.runN":       "foretrace.enterBenchmark(b, b.name); defer foretrace.leaveBenchmark(b.name)",
	"B.StartTimer": "defer foretrace.startTimer(b.name)",
	"B.StopTimer":  "foretrace.stopTimer(b.name)",
	"B.ResetTimer": "defer foretrace.resetTimer(b.name, b.timerOn)",
}

// watching is apart from the probe's files, since only the standard library may import this package.
const watching = `package testing

import foretraceLog "internal/testlog"

func init() {
	if foretrace != nil && foretrace.watchesFiles {
		foretraceLog.SetLogger(foretrace)
	}
}
`

// overlay is the file that the flag -overlay of the go command reads. GOROOT and the project stay as they are.
type overlay struct {
	Replace map[string]string
}

// put has the compiler read this content in the place of a path. It is stored at another.
func (o overlay) put(path, storedAt string, content []byte) error {
	o.Replace[path] = storedAt
	return os.WriteFile(storedAt, content, 0o600)
}

func (o overlay) write(path string) error {
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// writeTesting writes the files of the package testing that change, the probe's files, and overlay.json.
func writeTesting(goroot, probeFolder, out string) error {
	folder, files := filepath.Join(goroot, "src", "testing"), map[string][]byte{"foretrace_watching.go": []byte(watching)}
	placed := map[string]bool{}
	err := eachSource(folder, func(name string, source []byte) error {
		hooked, err := withHooks(source, placed)
		if len(hooked) > len(source) {
			files[name] = hooked
		}
		return err
	})
	if err == nil {
		err = eachSource(probeFolder, func(name string, source []byte) error {
			files["foretrace_"+name] = bytes.Replace(source, []byte("package probe\n"), []byte("package testing\n"), 1)
			return nil
		})
	}
	if err != nil {
		return err
	}
	for name := range hooks {
		if !placed[name] {
			return fmt.Errorf("the package testing of this Go has no function %s", name)
		}
	}
	all := overlay{map[string]string{}}
	for name, content := range files {
		if err := all.put(filepath.Join(folder, name), filepath.Join(out, name), content); err != nil {
			return err
		}
	}
	return all.write(filepath.Join(out, "overlay.json"))
}

func eachSource(folder string, use func(name string, source []byte) error) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); err == nil && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") {
			var source []byte
			if source, err = os.ReadFile(filepath.Join(folder, name)); err == nil {
				err = use(name, source)
			}
		}
	}
	return err
}

func withHooks(source []byte, placed map[string]bool) ([]byte, error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var insertions []insertion
	for _, declaration := range file.Decls {
		function, isFunction := declaration.(*ast.FuncDecl)
		if !isFunction || function.Body == nil {
			continue
		}
		name := function.Name.Name
		if function.Recv != nil && len(function.Recv.List) == 1 {
			name = pointedTo(function.Recv.List[0].Type) + "." + name
		}
		if hook, isHooked := hooks[name]; isHooked {
			placed[name] = true
			insertions = append(insertions, insertion{function.Body.Lbrace + 1, hook + ";"})
		}
	}
	return inserted(source, insertions), nil
}

// pointedTo gives the T of *T or of *pkg.T, and nothing for any other type.
func pointedTo(kind ast.Expr) string {
	if pointer, isPointer := kind.(*ast.StarExpr); isPointer {
		switch named := pointer.X.(type) {
		case *ast.Ident:
			return named.Name
		case *ast.SelectorExpr:
			return named.Sel.Name
		}
	}
	return ""
}
