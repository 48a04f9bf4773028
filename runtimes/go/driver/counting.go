package main

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"sort"
)

// insertion has no line end in its text, so every line keeps its number. Its file is alone in its file set.
type insertion struct {
	at   token.Pos
	text string
}

func inserted(source []byte, insertions []insertion) []byte {
	sort.SliceStable(insertions, func(a, b int) bool { return insertions[a].at < insertions[b].at })
	var out []byte
	done := 0
	for _, next := range insertions {
		out, done = append(append(out, source[done:next.at-1]...), next.text...), int(next.at-1)
	}
	return append(out, source[done:]...)
}

var lineDirective = regexp.MustCompile(`(?m)^//line (.*:\d+\r?)$`)

// withOwnLines disarms the directives by which generated code takes the name and the lines of another file.
func withOwnLines(source []byte) []byte {
	if !bytes.Contains(source, []byte("//line ")) {
		return source
	}
	return lineDirective.ReplaceAll(source, []byte("//     $1"))
}

// withCounters makes each statement count its visits by its line. The flag -cover would leave out test files, and count
// whole blocks, of which a failing test runs only a part. A file that cannot be parsed is left to the compiler.
func withCounters(source []byte, index int) []byte {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return source
	}
	counters := fmt.Sprint("foretrace_", index)
	insertions := []insertion{{file.Name.End(), `; import foretrace_testing "testing"`}}
	count := func(at, line token.Pos, before string) {
		text := fmt.Sprintf("%s%s[%d]++;", before, counters, files.PositionFor(line, false).Line)
		insertions = append(insertions, insertion{at, text})
	}
	countEach := func(statements []ast.Stmt) {
		for _, statement := range statements {
			switch statement.(type) {
			case *ast.CaseClause, *ast.CommClause, *ast.EmptyStmt:
			default:
				count(statement.Pos(), statement.Pos(), "")
			}
		}
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Body != nil {
				count(node.Body.Lbrace+1, node.Pos(), "")
			}
		case *ast.FuncLit:
			count(node.Body.Lbrace+1, node.Pos(), "")
		case *ast.BlockStmt:
			countEach(node.List)
		case *ast.CaseClause:
			count(node.Colon+1, node.Pos(), "")
			countEach(node.Body)
		case *ast.CommClause:
			count(node.Colon+1, node.Pos(), "")
			countEach(node.Body)
		case *ast.IfStmt:
			if next, isChained := node.Else.(*ast.IfStmt); isChained {
				count(next.Pos(), next.Pos(), "{")
				insertions = append(insertions, insertion{next.End(), "}"})
			}
		}
		return true
	})
	const declarations = "\nvar %[1]s [%[2]d]uint32\nfunc init() { foretrace_testing.ForetraceCount(%[3]d, %[1]s[:]) }\n"
	return fmt.Appendf(inserted(source, insertions), declarations, counters, bytes.Count(source, []byte("\n"))+2, index)
}
