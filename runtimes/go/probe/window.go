package probe

import (
	"runtime"
	"time"
)

// foretraceWindow adds up the stretches that are measured: all of a test, or those in which a benchmark's timer is on.
type foretraceWindow struct {
	instrument        foretraceInstrument
	isOpen, isRunning bool

	wall, processor time.Duration
	bytes, objects  uint64

	// As the window opened.
	threads  map[int]foretraceThread
	resident int64
	pace     int
	// As the present stretch began.
	began          time.Time
	processorBegan time.Duration
	heap           runtime.MemStats
}

// open forgets all that was measured before.
func (w *foretraceWindow) open() {
	w.pause()
	w.instrument.open()
	w.wall, w.processor, w.bytes, w.objects = 0, 0, 0, 0
	w.threads, w.resident, w.isOpen = foretraceThreads(), foretraceMemory("VmRSS:"), true
	w.pace = ForetracePace()
}

func (w *foretraceWindow) resume() {
	if !w.isOpen || w.isRunning {
		return
	}
	w.isRunning = true
	w.instrument.resume()
	runtime.ReadMemStats(&w.heap)
	w.processorBegan = foretraceProcessorTime()
	w.began = time.Now()
}

func (w *foretraceWindow) pause() {
	if !w.isRunning {
		return
	}
	w.wall += time.Since(w.began)
	w.processor += foretraceProcessorTime() - w.processorBegan
	bytes, objects := w.heap.TotalAlloc, w.heap.Mallocs
	runtime.ReadMemStats(&w.heap)
	w.bytes, w.objects = w.bytes+w.heap.TotalAlloc-bytes, w.objects+w.heap.Mallocs-objects
	w.instrument.pause()
	w.isRunning = false
}

func (w *foretraceWindow) close(say func(...interface{})) {
	w.isOpen = false
	pace := ForetracePace()
	queued, ofNewThreads := foretraceWaits(w.threads, foretraceThreads())
	rise := foretraceMemory("VmHWM:") - w.resident
	w.instrument.close(say)
	say("window", int64(w.wall), int64(w.processor), queued, ofNewThreads, w.bytes, w.objects, rise, w.pace, pace)
}
