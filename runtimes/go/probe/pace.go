package probe

import (
	"sort"
	"time"
)

var foretraceWords [2][8]uint64

// ForetracePace gives the nanoseconds that a fixed piece of work takes now. Work on the core's other hardware thread can
// nearly double them, and the kernel reports nothing of it. An interrupt spoils one try, and not their median.
func ForetracePace() int {
	var tries [7]int
	for at := range tries {
		began := time.Now()
		foretraceWork(&foretraceWords[0], &foretraceWords[1])
		tries[at] = int(time.Since(began))
	}
	sort.Ints(tries[:])
	return tries[len(tries)/2]
}

// Independent loads and stores keep the whole core busy. The compiler cannot tell that the arrays differ, so it keeps them.
//
//go:noinline
func foretraceWork(read, written *[8]uint64) {
	var a, b, c, d uint64
	for round := 0; round < 3000; round++ {
		a, b, c, d = a+read[0], b+read[1], c+read[2], d+read[3]
		a, b, c, d = a+read[4], b+read[5], c+read[6], d+read[7]
		written[0], written[1], written[2], written[3] = a, b, c, d
	}
}
