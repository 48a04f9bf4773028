// Package kiln has planted costs, and a little logic to mutate.
package kiln

import "strings"

var (
	kept  [][]byte
	state uint64
)

// Fire spends its time 6:3:1 in its own loop, in a goroutine, and in a function that is inlined.
func Fire(turns int) {
	x := state
	for i := 0; i < 6*turns; i++ {
		x = (x*6364136223846793005 + 1) ^ x>>29
	}
	done := make(chan uint64)
	go glaze(x, 3*turns, done)
	state = cool(<-done, turns)
}

func glaze(x uint64, turns int, done chan<- uint64) {
	for i := 0; i < turns; i++ {
		x = (x*6364136223846793005 + 1) ^ x>>29
	}
	done <- x
}

func cool(x uint64, turns int) uint64 {
	for i := 0; i < turns; i++ {
		x = (x*6364136223846793005 + 1) ^ x>>29
	}
	return x
}

type Shelf[T any] struct{ Label string }

// Stack allocates 4,096 bytes itself, 2,048 in the standard library, and 1,024 in a function that is inlined.
func (s *Shelf[T]) Stack() {
	kept = append(kept[:0], make(
		[]byte, 4096,
	))
	s.Label = strings.Repeat("x", 2048)
	kept = append(kept, brick())
}

func brick() []byte { return make([]byte, 1024) }
