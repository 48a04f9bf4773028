package main

import (
	"fmt"
	"strconv"
	"strings"
)

// report is what the probe wrote.
type report struct {
	// Whether the top-level function began and ended, and whether the test that was asked for ran in it.
	began, ended, ran bool
	wasSkipped        bool
	resets            int
	// Nil if the window was never closed.
	window *window
	// The stack of the first check that failed, innermost first.
	failure []frame
	names   []string
	opened  []opening
	lines   []countedLine
}

// window has times in nanoseconds.
type window struct {
	wall, processor, queued, ofNewThreads int64
	bytes, objects, residentRise          int64
	paces                                 [2]int64
}

// opening has readers if it came before the test: the stack, innermost first.
type opening struct {
	path    string
	readers []frame
}

type frame struct {
	function, file string
	line           int
}

type countedLine struct {
	place
	visits    int64
	ranBefore bool
}

// readReport lets a later line replace an earlier one, since a benchmark's function is called twice.
func readReport(text string) (r report) {
	for _, line := range strings.Split(text, "\n") {
		switch kind, rest, _ := strings.Cut(line, " "); kind {
		case "began":
			r.began, r.ended = true, false
		case "ended":
			_, err := fmt.Sscan(rest, &r.resets, &r.ran, &r.wasSkipped)
			r.ended = err == nil
		case "window":
			var w window
			_, err := fmt.Sscan(rest, &w.wall, &w.processor, &w.queued, &w.ofNewThreads,
				&w.bytes, &w.objects, &w.residentRise, &w.paces[0], &w.paces[1])
			if err == nil {
				r.window = &w
			}
		case "failed":
			r.failure = append(r.failure, readFrame(rest))
		case "name":
			r.names = append(r.names, rest)
		case "opened":
			r.opened = append(r.opened, opening{path: rest})
		case "reader":
			if last := len(r.opened) - 1; last >= 0 {
				r.opened[last].readers = append(r.opened[last].readers, readFrame(rest))
			}
		case "lines":
			r.lines = nil
			for words := strings.Fields(rest); len(words) >= 4; words = words[4:] {
				at := place{number(words[0]), number(words[1])}
				r.lines = append(r.lines, countedLine{at, int64(number(words[2])), words[3] == "true"})
			}
		}
	}
	return r
}

func readFrame(text string) frame {
	line, file, _ := strings.Cut(text, " ")
	return frame{file: file, line: number(line)}
}

func number(text string) int {
	value, _ := strconv.Atoi(text)
	return value
}
