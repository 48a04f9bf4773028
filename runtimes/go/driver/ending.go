package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	panicHeading = regexp.MustCompile(`(?m)^panic: (.*?)(?: \[recovered.*\])?$`)
	fatalHeading = regexp.MustCompile(`(?m)^fatal error: .*`)
	stackLine    = regexp.MustCompile(`(?m)^\t(.+):(\d+)(?: \+0x\w+)?(?: fp=.*)?$`)
)

// The first that a panic's message matches names its kind. The prompt lists these names.
var panicKinds = []struct {
	name    string
	message *regexp.Regexp
}{
	{"NilDereference", regexp.MustCompile(`^runtime error: invalid memory address or nil pointer`)},
	{"OutOfRange", regexp.MustCompile(`^runtime error: (index|slice bounds) out of range`)},
	{"DivideByZero", regexp.MustCompile(`^runtime error: integer divide by zero`)},
	{"TypeAssertion", regexp.MustCompile(`^interface conversion: `)},
	{"Panic", regexp.MustCompile(``)},
}

// ending says how the test of this file ended.
func (run *execution) ending(testFile string) ending {
	status := run.state.ExitCode()
	panics, fatal := panicHeading.FindAllStringSubmatchIndex(run.stderr, -1), fatalHeading.FindString(run.stderr)
	switch {
	case run.stopped != nil:
		return *run.stopped
	case status == 2 && len(panics) > 0:
		last := panics[len(panics)-1]
		return panicked(run.stderr[last[2]:last[3]], run.stderr[last[1]:], testFile)
	case status == 2 && fatal != "":
		return ending{Outcome: "crashed", Message: fatal}
	case status == 1 && len(run.failure) > 0:
		line := innermostLine(run.failure, testFile)
		return ending{"failed", "Fail", line, logged(run.stdout, fmt.Sprintf("%s:%d", filepath.Base(testFile), line))}
	case status != 0 || run.ran && !run.ended || run.began && !run.ended && !strings.Contains(run.stdout, "PASS\n"):
		return ending{Outcome: "crashed", Message: "its process ended with " + run.state.String()}
	case run.wasSkipped:
		return ending{Outcome: "skipped", Message: "it skips itself"}
	case !run.ran:
		return ending{Outcome: "skipped", Message: "it does not run when it is asked for alone"}
	}
	return ending{Outcome: "passed"}
}

// panicked reads the stack of the goroutine that panicked, which is the first that is printed.
func panicked(message, printed, testFile string) ending {
	_, stack, _ := strings.Cut(printed, "\ngoroutine ")
	stack, _, _ = strings.Cut(stack, "\n\n")
	var frames []frame
	for _, found := range stackLine.FindAllStringSubmatch(stack, -1) {
		frames = append(frames, frame{file: found[1], line: number(found[2])})
	}
	kinds := panicKinds
	for !kinds[0].message.MatchString(message) {
		kinds = kinds[1:]
	}
	return ending{"error", kinds[0].name, innermostLine(frames, testFile), shortened(message)}
}

func innermostLine(frames []frame, file string) int {
	for _, next := range frames {
		if next.file == file {
			return next.line
		}
	}
	return 0
}

var loggedLine = regexp.MustCompile(`(?m)^ +(\S+\.go:\d+): *(.*)$`)

// logged gives what the test wrote at this file and line, or else the first thing that it wrote.
func logged(stdout, at string) (message string) {
	for index, found := range loggedLine.FindAllStringSubmatch(stdout, -1) {
		if found[1] == at {
			return shortened(found[2])
		} else if index == 0 {
			message = found[2]
		}
	}
	return shortened(message)
}

func shortened(text string) string {
	return fmt.Sprintf("%.500s", text)
}
