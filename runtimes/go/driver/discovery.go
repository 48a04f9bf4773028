package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A function is run for at most this long to learn the names of its subtests.
const listingSeconds = 5

type testFunction struct {
	// The path is from the root.
	path, name  string
	mayHaveSubs bool
}

// discover lists the functions whose names have this prefix, and their innermost subtests or sub-benchmarks. A test that
// has subtests can also run whole. A benchmark that has others below it measures nothing itself.
func (d *driver) discover(asked *request, prefix string) (collection, error) {
	found := collection{Tests: []string{}, Others: []string{}, Problems: []problem{}}
	refuse := func(file, why string) {
		found.Problems = append(found.Problems, problem{file, ending{Outcome: "error", Message: why}})
	}
	list, err := d.listPackages()
	if errors.As(err, new(refusal)) {
		refuse("", err.Error())
		return found, nil
	} else if err != nil {
		return found, err
	}
	var folders []string
	for folder := range list.tested {
		folders = append(folders, folder)
	}
	sort.Strings(folders)
	for _, folder := range folders {
		tested, refused := list.tested[folder], map[string]bool{}
		why := list.problem(tested)
		for _, function := range d.functions(tested, prefix) {
			if !isUnder(function.path, asked.Paths) {
				continue
			}
			var subs []string
			if why == "" && function.mayHaveSubs {
				subs, err = d.subsOf(tested, function, math.Min(asked.Timeout, listingSeconds))
				if errors.As(err, new(refusal)) {
					why = err.Error()
				} else if err != nil {
					return found, err
				}
			}
			if why != "" {
				if !refused[function.path] {
					refuse(function.path, why)
				}
				refused[function.path] = true
				continue
			}
			if prefix == "Test" || len(subs) == 0 {
				subs = append(subs, function.name)
			}
			for _, name := range subs {
				found.Tests = append(found.Tests, function.path+"::"+name)
			}
		}
	}
	return found, nil
}

// isUnder says whether a path is one of these or lies in one. No paths at all stand for everything.
func isUnder(path string, paths []string) bool {
	for _, other := range paths {
		if path == other || strings.HasPrefix(path, other+"/") {
			return true
		}
	}
	return len(paths) == 0
}

func (d *driver) functions(tested *listedPackage, prefix string) (found []testFunction) {
	calls := map[string][]string{}
	for _, path := range tested.testFiles() {
		// What comes before a syntax error is still listed, and the compiler then says what is wrong.
		file, _ := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if file == nil {
			continue
		}
		for _, declaration := range file.Decls {
			if function, isFunction := declaration.(*ast.FuncDecl); isFunction && function.Body != nil {
				name := function.Name.Name
				calls[name] = append(calls[name], calledNames(function.Body)...)
				if isEntry(function, prefix) {
					found = append(found, testFunction{path: strings.TrimPrefix(path, d.Root+"/"), name: name})
				}
			}
		}
	}
	for at := range found {
		found[at].mayHaveSubs = reachesRun(found[at].name, calls, map[string]bool{})
	}
	return found
}

// isEntry follows the rule of `go test`: TestXxx(*testing.T), where Xxx does not start with a small letter.
func isEntry(function *ast.FuncDecl, prefix string) bool {
	name, parameters := function.Name.Name, function.Type.Params.List
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(name, prefix))
	return function.Recv == nil && strings.HasPrefix(name, prefix) && !unicode.IsLower(next) &&
		len(parameters) == 1 && pointedTo(parameters[0].Type) == prefix[:1]
}

func calledNames(body ast.Node) (names []string) {
	ast.Inspect(body, func(node ast.Node) bool {
		if call, isCall := node.(*ast.CallExpr); isCall {
			switch callee := call.Fun.(type) {
			case *ast.Ident:
				names = append(names, callee.Name)
			case *ast.SelectorExpr:
				names = append(names, callee.Sel.Name)
			}
		}
		return true
	})
	return names
}

func reachesRun(name string, calls map[string][]string, seen map[string]bool) bool {
	seen[name] = true
	for _, callee := range calls[name] {
		if callee == "Run" || !seen[callee] && reachesRun(callee, calls, seen) {
			return true
		}
	}
	return false
}

// subsOf runs a function, since names are often computed. It gives those with nothing below them.
func (d *driver) subsOf(tested *listedPackage, function testFunction, limit float64) (innermost []string, err error) {
	path, err := d.binaryFor(tested, nil, false)
	if err != nil {
		return nil, err
	}
	plan := runPlan{binary: path, folder: tested.Dir, target: function.name, mode: "list", limit: seconds(limit)}
	if strings.HasPrefix(function.name, "Benchmark") {
		plan.iterations = 1
	}
	run, err := d.execute(plan)
	if err != nil {
		return nil, err
	}
	isDone := map[string]bool{}
	for _, name := range run.names {
		for end := strings.LastIndex(name, "/"); end > 0; end = strings.LastIndex(name[:end], "/") {
			isDone[name[:end]] = true
		}
	}
	for _, name := range run.names {
		if strings.HasPrefix(name, function.name+"/") && !isDone[name] && utf8.ValidString(name) {
			innermost, isDone[name] = append(innermost, name), true
		}
	}
	return innermost, nil
}
