// Package rough has tests that end badly. They run in the order of their names.
package rough

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"example.org/kiln"
)

func TestAFails(t *testing.T) {
	t.Log("a line that is no failure")
	t.Errorf("first")
	t.Errorf("second")
}

func TestBPanics(t *testing.T) {
	t.Run("inner", func(t *testing.T) {
		kiln.First(nil)
	})
}

func TestCHangs(t *testing.T) {
	time.Sleep(time.Hour)
}

func TestDExits(t *testing.T) {
	os.Exit(0)
}

func TestEPanicsInAGoroutine(t *testing.T) {
	go func() {
		var shelf *kiln.Shelf[int]
		shelf.Label = "lost"
	}()
	time.Sleep(time.Hour)
}

// KILN_SERVER is a listener on this machine, outside the sandbox.
func TestFReachesForTheNetwork(t *testing.T) {
	if _, err := net.Dial("tcp", os.Getenv("KILN_SERVER")); err != nil {
		t.Fatal(err)
	}
}

func TestGSpoilsItsFolder(t *testing.T) {
	exec.Command("sleep", "3600").Start()
	os.Remove("../schedule.go")
	os.WriteFile("litter", nil, 0o600)
}

func TestHSkips(t *testing.T) {
	t.Skip()
}

func TestZFindsAllInOrder(t *testing.T) {
	if _, err := os.Stat("../schedule.go"); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat("litter"); err == nil {
		t.Error("an earlier test's file is still there")
	}
}
