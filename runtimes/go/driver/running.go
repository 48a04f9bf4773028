package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	// In nanoseconds. Idle threads get the signals too, and much more of them would crowd the test out.
	shortestPeriod = 300000
	// Up to this many allocations, each one is recorded. Of more, about this many are.
	recordedAllocations = 80000
)

// A sample with one of these frames, and none of the project, is of a thread that sleeps or of the profiler itself.
var idleFrame = regexp.MustCompile(`^runtime(/pprof\.|\.(sysmon|templateThread|notesleep|notetsleepg?|netpoll|futexsleep|usleep)$)`)

// scouting is what an instrument has to know of a run beforehand.
type scouting struct {
	resets         int
	bytes, objects int64
}

func (d *driver) run(asked *request) (reply runReply, err error) {
	file, name, _ := strings.Cut(asked.Test, "::")
	file = d.Root + "/" + file
	plan := runPlan{folder: filepath.Dir(file), target: name, iterations: asked.Iterations, limit: seconds(asked.Timeout)}
	began := time.Now()
	tested, err := d.testedAt(plan.folder)
	if err == nil {
		plan.binary, err = d.binaryFor(tested, asked.Edits, asked.Instrument == "tracer")
	}
	reply.BuildSeconds = time.Since(began).Seconds()
	if errors.As(err, new(refusal)) {
		// It is no failure of this test, since the fault may be in any file of its package.
		reply.Ending = ending{Outcome: "skipped", Message: "it does not compile: " + err.Error()}
		return reply, nil
	} else if err != nil {
		return reply, err
	}
	run, err := d.executeWith(asked, plan)
	if err != nil {
		return reply, err
	}
	reply.Ending, reply.LeftProcesses = run.ending(file), run.leftProcesses
	if run.began {
		reply.RanAs = []interface{}{asked.Test, 0}
	}
	if asked.Instrument == "none" && !asked.Timed {
		reply.Inputs = d.inputsOf(tested, run.opened)
	}
	if run.window != nil && run.ran {
		seen := d.observe(asked.Instrument, run)
		if asked.Iterations > 0 || !mayHaveDeadline(file) {
			seen.Paces = run.window.paces
		}
		text, err := json.Marshal(seen)
		reply.Observed = string(text)
		return reply, err
	}
	return reply, nil
}

var clockImport = regexp.MustCompile(`(?m)^(import)?\s*(\w+ )?"(time|context)"`)

// A test that works until a deadline takes as long on a slow processor. Without paces, its time is left as it is.
func mayHaveDeadline(testFile string) bool {
	source, _ := os.ReadFile(testFile)
	return clockImport.Match(source)
}

func (d *driver) testedAt(folder string) (*listedPackage, error) {
	list, err := d.listPackages()
	if err != nil {
		return nil, err
	}
	if tested := list.tested[folder]; tested != nil {
		return tested, nil
	}
	return nil, refusal("its folder has no tests")
}

// executeWith runs the test under the instrument that is asked for. A profile needs a run without one first.
func (d *driver) executeWith(asked *request, plan runPlan) (*execution, error) {
	if asked.Instrument == "tracer" {
		plan.mode = "count"
		return d.execute(plan)
	}
	key := digest(plan.binary, plan.target, plan.iterations)
	known, isKnown := d.scouted[key]
	if asked.Instrument == "none" || !isKnown {
		if plan.mode = "watch"; asked.Timed || asked.Instrument != "none" {
			plan.mode = "time"
		}
		run, err := d.execute(plan)
		if err != nil || run.window == nil {
			return run, err
		}
		known = scouting{run.resets, run.window.bytes, run.window.objects}
		if d.scouted[key] = known; asked.Instrument == "none" {
			return run, nil
		}
	}
	plan.mode, plan.setting, plan.lastReset = "sample", most(asked.Period, shortestPeriod), known.resets
	if asked.Instrument == "profiler" {
		if plan.mode, plan.setting = "allocations", 1; known.objects > recordedAllocations {
			plan.setting = known.bytes / recordedAllocations
		}
	}
	run, err := d.execute(plan)
	if err == nil && run.resets != known.resets {
		run.window = nil
	}
	return run, err
}

func (d *driver) observe(instrument string, run *execution) *observed {
	w := run.window
	work := least(w.processor, w.wall)
	seen := &observed{Wall: w.wall, Queued: least(w.queued, w.wall-work), Process: work, Thread: work}
	seen.PeakBytes, seen.ResidentRise = w.bytes, most(w.residentRise, 0)
	for _, line := range run.lines {
		seen.add(line.place, site{Ran: line.visits > 0, RanBefore: line.ranBefore, Visits: line.visits})
	}
	if instrument != "sampler" && instrument != "profiler" {
		return seen
	}
	// There is no profile if the test takes one of its own.
	samples, err := readProfile(run.profile)
	if seen.Displaced = err != nil; seen.Displaced {
		return seen
	}
	if instrument == "profiler" {
		const allocatedBytes = 1
		byPlace, _ := d.charge(samples, allocatedBytes)
		for at, bytes := range byPlace {
			seen.add(at, site{Bytes: bytes})
		}
		return seen
	}
	const signals = 0
	byPlace, count := d.charge(samples, signals)
	for at, own := range byPlace {
		seen.add(at, site{Nanoseconds: int64(float64(work) * float64(own) / float64(count))})
	}
	seen.Samples, seen.Blind, seen.UnsampledWait = count, w.ofNewThreads, seen.Queued
	seen.Sampled = w.wall - seen.Queued
	seen.SampledSleep = seen.Sampled - work
	return seen
}

// charge gives one of each sample's values to its innermost line of the project. The total also has the runtime's own
// work, such as collecting garbage in the background.
func (d *driver) charge(samples []sample, column int) (byPlace map[place]int64, total int64) {
	byPlace = map[place]int64{}
	for _, next := range samples {
		if column >= len(next.values) || isOfStartUp(next.stack) {
			continue
		}
		value, isIdle := int64(next.values[column]), false
		for _, frame := range next.stack {
			if strings.Contains(frame.function, "testing.(*foretrace") {
				isIdle = true
				break
			}
			if index, isOwn := d.indices[frame.file]; isOwn && frame.line > 0 {
				byPlace[place{index, frame.line}] += value
				isIdle = false
				break
			}
			isIdle = isIdle || idleFrame.MatchString(frame.function)
		}
		if !isIdle {
			total += value
		}
	}
	return byPlace, total
}

// No test runs on the main goroutine, so its samples are from before the probe could turn the memory profile off.
func isOfStartUp(stack []frame) bool {
	for _, next := range stack {
		if next.function == "runtime.main" || next.function == "runtime.doInit" {
			return true
		}
	}
	return false
}

func (d *driver) inputsOf(tested *listedPackage, opened []opening) *inputs {
	found := &inputs{Files: []fileRead{}, Packages: map[string]string{}, Built: map[string]string{}}
	for _, path := range d.built(tested) {
		source := d.Sources[d.indices[path]]
		found.Built[source] = filepath.Join(tested.Module.Path, filepath.Dir(source))
	}
	for _, linked := range d.packages.linked(tested) {
		if linked.Module != nil && !linked.isOwn() {
			found.Packages[linked.ImportPath] = strings.TrimSpace(linked.Module.Path + " " + linked.Module.Version)
		}
	}
	for _, next := range opened {
		path := filepath.Clean(next.path)
		facts, err := os.Stat(path)
		if err != nil || !isUnder(path, append([]string{d.Root}, d.Readable...)) {
			continue
		}
		if isUnder(path, []string{d.Root}) {
			path, _ = filepath.Rel(d.Root, path)
		}
		if facts.IsDir() {
			path += "/"
		}
		read := fileRead{path, len(next.readers) > 0, [][]interface{}{}}
		for _, reader := range next.readers {
			if index, isOwn := d.indices[reader.file]; isOwn {
				read.Readers = append(read.Readers, []interface{}{d.Sources[index], reader.line})
			}
		}
		found.Files = append(found.Files, read)
	}
	return found
}
