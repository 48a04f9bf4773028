package probe

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

// foretraceThread holds the nanoseconds for which a thread has had a processor, and has waited for one.
type foretraceThread struct{ ran, queued int64 }

func foretraceThreads() map[int]foretraceThread {
	threads := map[int]foretraceThread{}
	entries, _ := os.ReadDir("/proc/self/task")
	for _, entry := range entries {
		var thread foretraceThread
		text, _ := os.ReadFile("/proc/self/task/" + entry.Name() + "/schedstat")
		fmt.Sscan(string(text), &thread.ran, &thread.queued)
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			threads[id] = thread
		}
	}
	return threads
}

// foretraceWaits gives how long the work waited for a processor, and how much of it was done by threads that are new.
// The runtime's own threads wait while the work goes on, so each thread's wait counts by how much it has run.
func foretraceWaits(before, after map[int]foretraceThread) (queued, ofNewThreads int64) {
	most, weighted := 1.0, 0.0
	for id, thread := range after {
		earlier, isOld := before[id]
		ran := float64(thread.ran - earlier.ran)
		weighted += ran * float64(thread.queued-earlier.queued)
		if ran > most {
			most = ran
		}
		if !isOld {
			ofNewThreads += thread.ran
		}
	}
	return int64(weighted / most), ofNewThreads
}

func foretraceProcessorTime() time.Duration {
	const clockOfProcess = 2
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockOfProcess, uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

// foretraceMemory gives one of the sizes that the kernel keeps of this process, in bytes.
func foretraceMemory(label string) int64 {
	text, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(text), label)
	var kilobytes int64
	fmt.Sscan(rest, &kilobytes)
	return kilobytes << 10
}
