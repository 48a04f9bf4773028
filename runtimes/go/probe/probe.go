// Package probe observes one test or benchmark from inside its process.
//
// No test imports it. The driver adds its files to the standard package testing, whose functions then call the hooks
// in this file. That is why every name at the top level starts with foretrace or Foretrace.
//
// It tells the driver what it saw in lines of a file, each written at once, since the process may die at any moment.
package probe

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

// It is nil in a process that a test has started, and every hook then does nothing.
var foretrace = foretraceStart()

type foretraceProbe struct {
	// The name of the test or benchmark, and that of its top-level function.
	target, function string
	report           int
	listsNames       bool
	watchesFiles     bool
	// The window of a benchmark begins at the last reset of its timer. If this is not zero, it is the number of that reset.
	lastReset int

	lock      sync.Mutex
	resets    int
	hasFailed bool
	test      foretraceTest
	window    foretraceWindow
	hasBegun  atomic.Bool
	opened    sync.Map
}

type foretraceTest interface {
	Cleanup(func())
	Skipped() bool
}

func foretraceStart() *foretraceProbe {
	plan := strings.SplitN(os.Getenv("FORETRACE_PROBE"), "\n", 3)
	os.Unsetenv("FORETRACE_PROBE")
	if len(plan) != 3 {
		return nil
	}
	report, err := syscall.Open(plan[1], syscall.O_WRONLY|syscall.O_CREAT|syscall.O_APPEND|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return nil
	}
	p := &foretraceProbe{target: plan[2], function: strings.Split(plan[2], "/")[0], report: report}
	var mode string
	var setting int64
	fmt.Sscan(plan[0], &mode, &setting, &p.lastReset)
	p.listsNames, p.watchesFiles = mode == "list", mode == "watch"
	switch profile := plan[1] + ".profile"; mode {
	case "sample":
		p.window.instrument = &foretraceSampler{path: profile, period: setting}
	case "allocations":
		// Older versions of Go take no notice of this setting in GODEBUG.
		runtime.MemProfileRate = 0
		p.window.instrument = &foretraceAllocations{path: profile, rate: int(setting)}
	case "count":
		p.window.instrument = &foretraceCounters
	default:
		p.window.instrument = foretraceNoInstrument{}
	}
	return p
}

func (p *foretraceProbe) say(words ...interface{}) {
	syscall.Write(p.report, []byte(fmt.Sprintln(words...)))
}

// matcher replaces the matching of regular expressions, which would be compiled inside the window. The driver's patterns
// are all literal names between ^ and $.
func (p *foretraceProbe) matcher(usual func(pattern, name string) (bool, error)) func(string, string) (bool, error) {
	if p == nil {
		return usual
	}
	return func(pattern, name string) (bool, error) {
		if !strings.HasPrefix(pattern, "^") || !strings.HasSuffix(pattern, "$") {
			return usual(pattern, name)
		}
		for at := 1; at < len(pattern)-1; at++ {
			if pattern[at] == '\\' {
				at++
			}
			if name == "" || name[0] != pattern[at] {
				return false, nil
			}
			name = name[1:]
		}
		return name == "", nil
	}
}

// enterTest opens the window at the top-level function. Its first cleanup is the last to run, after parallel subtests,
// and after a panic too.
func (p *foretraceProbe) enterTest(test foretraceTest, name string) {
	if p == nil {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.enter(test, name)
	if name == p.function {
		test.Cleanup(p.leave)
		p.window.open()
		p.window.resume()
	}
}

func (p *foretraceProbe) enterBenchmark(benchmark foretraceTest, name string) {
	if p != nil {
		p.lock.Lock()
		defer p.lock.Unlock()
		p.enter(benchmark, name)
	}
}

func (p *foretraceProbe) enter(test foretraceTest, name string) {
	if p.listsNames {
		p.say("name", name)
	}
	if name == p.function {
		p.hasBegun.Store(true)
		p.say("began")
	}
	if name == p.target {
		p.test = test
	}
}

func (p *foretraceProbe) leaveBenchmark(name string) {
	if p != nil && name == p.target {
		p.leave()
	}
}

func (p *foretraceProbe) leave() {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.window.isOpen {
		p.window.pause()
		p.window.close(p.say)
	}
	p.say("ended", p.resets, p.test != nil, p.test != nil && p.test.Skipped())
}

func (p *foretraceProbe) startTimer(name string) {
	if p != nil && name == p.target {
		p.lock.Lock()
		defer p.lock.Unlock()
		p.window.resume()
	}
}

func (p *foretraceProbe) stopTimer(name string) {
	if p != nil && name == p.target {
		p.lock.Lock()
		defer p.lock.Unlock()
		p.window.pause()
	}
}

func (p *foretraceProbe) resetTimer(name string, isOn bool) {
	if p == nil || name != p.target {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	p.resets++
	if p.lastReset == 0 || p.lastReset == p.resets {
		p.window.open()
		if isOn {
			p.window.resume()
		}
	}
}

// fail reports the stack of the first check that fails. In the output, its message looks like any other.
func (p *foretraceProbe) fail() {
	if p == nil {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.hasFailed {
		return
	}
	p.hasFailed = true
	if p.window.isRunning {
		p.window.pause()
		defer p.window.resume()
	}
	p.sayStack("failed")
}

func (p *foretraceProbe) sayStack(kind string) {
	stack := make([]uintptr, 256)
	frames := runtime.CallersFrames(stack[:runtime.Callers(1, stack)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		p.say(kind, frame.Line, frame.File)
	}
}

// Open, with the three methods below, lets the package os tell the probe what it does.
func (p *foretraceProbe) Open(name string) {
	if !strings.HasPrefix(name, "/") {
		folder, _ := syscall.Getwd()
		name = folder + "/" + name
	}
	if strings.Contains(name, "\n") {
		return
	}
	if !p.hasBegun.Load() {
		// Its readers tell whether it is for this test or for another.
		p.say("opened", name)
		p.sayStack("reader")
	} else if _, isKnown := p.opened.LoadOrStore(name, true); !isKnown {
		p.say("opened", name)
	}
}

func (p *foretraceProbe) Stat(string)   {}
func (p *foretraceProbe) Getenv(string) {}
func (p *foretraceProbe) Chdir(string)  {}
