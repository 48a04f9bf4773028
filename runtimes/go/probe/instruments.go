package probe

import (
	"bytes"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"unsafe"
)

// foretraceInstrument observes only between resume and pause, which come between open and close.
type foretraceInstrument interface {
	open()
	resume()
	pause()
	close(say func(...interface{}))
}

type foretraceNoInstrument struct{}

func (foretraceNoInstrument) open()                      {}
func (foretraceNoInstrument) resume()                    {}
func (foretraceNoInstrument) pause()                     {}
func (foretraceNoInstrument) close(func(...interface{})) {}

// foretraceSampler takes the runtime's CPU profile, but sends the profiler its signals itself. The runtime's timers count
// processor time, which the kernel looks at only 100 to 1,000 times a second: too seldom to rank lines. These count real
// time, so they also sample threads that are idle, which the driver leaves out.
type foretraceSampler struct {
	path    string
	period  int64
	profile bytes.Buffer
	timers  []foretraceTimer
}

type foretraceTimer struct {
	id int32
	// It goes on from here after a pause, or stretches that are shorter than a period would get no sample.
	setting struct{ period, left syscall.Timespec }
}

func (s *foretraceSampler) open() {
	// The runtime's own timers cannot be paused, so they are slowed. Starting the profile then leaves the rate as it is.
	runtime.SetCPUProfileRate(1)
	if pprof.StartCPUProfile(&s.profile) != nil {
		return
	}
	foretraceSpareThreads(2)
	const monotonic, toThread = 1, 4
	for thread := range foretraceThreads() {
		event := struct {
			value                  uintptr
			signal, notify, thread int32
			_                      [48]byte
		}{signal: int32(syscall.SIGPROF), notify: toThread, thread: int32(thread)}
		var timer foretraceTimer
		timer.setting.period, timer.setting.left = syscall.NsecToTimespec(s.period), syscall.NsecToTimespec(s.period)
		_, _, err := syscall.RawSyscall(syscall.SYS_TIMER_CREATE,
			monotonic, uintptr(unsafe.Pointer(&event)), uintptr(unsafe.Pointer(&timer.id)))
		if err == 0 {
			s.timers = append(s.timers, timer)
		}
	}
}

// foretraceSpareThreads leaves idle threads, so that the runtime need not start any that would have no timer.
func foretraceSpareThreads(count int) {
	var locked, done sync.WaitGroup
	locked.Add(count)
	done.Add(count)
	for ; count > 0; count-- {
		go func() {
			runtime.LockOSThread()
			locked.Done()
			locked.Wait()
			runtime.UnlockOSThread()
			done.Done()
		}()
	}
	done.Wait()
}

func (s *foretraceSampler) resume() {
	for at := range s.timers {
		timer := &s.timers[at]
		if timer.setting.left.Nano() == 0 {
			timer.setting.left = syscall.NsecToTimespec(s.period)
		}
		syscall.RawSyscall6(syscall.SYS_TIMER_SETTIME, uintptr(timer.id), 0, uintptr(unsafe.Pointer(&timer.setting)), 0, 0, 0)
	}
}

func (s *foretraceSampler) pause() {
	var off [2]syscall.Timespec
	for at := range s.timers {
		timer := &s.timers[at]
		syscall.RawSyscall6(syscall.SYS_TIMER_SETTIME,
			uintptr(timer.id), 0, uintptr(unsafe.Pointer(&off)), uintptr(unsafe.Pointer(&timer.setting)), 0, 0)
	}
}

func (s *foretraceSampler) close(func(...interface{})) {
	if len(s.timers) > 0 {
		pprof.StopCPUProfile()
		os.WriteFile(s.path, s.profile.Bytes(), 0o600)
	}
}

// foretraceAllocations takes the runtime's memory profile. The process starts with that profile off.
type foretraceAllocations struct {
	path string
	rate int
	sink **int
}

func (a *foretraceAllocations) open()   {}
func (a *foretraceAllocations) resume() { a.setRate(a.rate) }
func (a *foretraceAllocations) pause()  { a.setRate(0) }

// The runtime records the first allocation after a change of the rate, whatever the rate. So that is one of the probe's.
func (a *foretraceAllocations) setRate(rate int) {
	runtime.MemProfileRate = rate
	a.sink = new(*int)
}

func (a *foretraceAllocations) close(func(...interface{})) {
	// An allocation enters the profile with the next collection. The rate is needed again to scale the samples.
	runtime.GC()
	runtime.MemProfileRate = a.rate
	var profile bytes.Buffer
	if pprof.Lookup("allocs").WriteTo(&profile, 0) == nil {
		os.WriteFile(a.path, profile.Bytes(), 0o600)
	}
	runtime.MemProfileRate = 0
}

// foretraceLines reads the counters that the driver has written into the project's files, one for each line.
type foretraceLines struct {
	foretraceNoInstrument
	files []foretraceFile
}

type foretraceFile struct {
	index  int
	counts []uint32
	// Whether each line ran before the window.
	ranBefore []bool
}

var foretraceCounters foretraceLines

// ForetraceCount is called by each of those files as its package is initialised.
func ForetraceCount(index int, counts []uint32) {
	foretraceCounters.files = append(foretraceCounters.files, foretraceFile{index, counts, make([]bool, len(counts))})
}

func (l *foretraceLines) open() {
	for _, file := range l.files {
		for line, count := range file.counts {
			file.counts[line], file.ranBefore[line] = 0, file.ranBefore[line] || count > 0
		}
	}
}

func (l *foretraceLines) close(say func(...interface{})) {
	var words []interface{}
	for _, file := range l.files {
		for line, count := range file.counts {
			if count > 0 || file.ranBefore[line] {
				words = append(words, file.index, line, count, file.ranBefore[line])
			}
		}
	}
	say(append([]interface{}{"lines"}, words...)...)
}
