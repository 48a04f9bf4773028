package kiln

import (
	"fmt"
	"os"
	"testing"

	"example.org/kiln/units"
)

func TestMinutes(t *testing.T) {
	text, _ := os.ReadFile("testdata/firing.txt")
	firing := make([]units.Celsius, 2)
	fmt.Sscan(string(text), &firing[0], &firing[1])
	t.Run("up (and down)", func(t *testing.T) {
		t.Log("a line that is no failure")
		if got := Minutes(firing); got != 250 {
			t.Errorf("got %d", got)
		}
	})
}

func BenchmarkFire(b *testing.B) {
	for i := 0; i < b.N; i++ {
		Fire(1000000)
	}
}

func BenchmarkStack(b *testing.B) {
	b.Run("reset", func(b *testing.B) {
		var shelf Shelf[int]
		kept = make([][]byte, 0, 1<<16)
		b.ResetTimer()
		for i := 0; i < b.N; i++ {
			shelf.Stack()
		}
		b.StopTimer()
		kept = make([][]byte, 0, 1<<20)
	})
}
