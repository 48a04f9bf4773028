// The driver lists, compiles and runs the tests of a Go module for foretrace, inside the sandbox. It enforces the limits
// and tidies up, and never runs project code in its own process.
//
// With the arguments GOROOT PROBE OUT, it writes the package testing with the probe in it to OUT, and ends.
package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"foretrace/probe"
)

type driver struct {
	hello
	// The place of each of the project's files in Sources, by its whole path.
	indices  map[string]int
	packages *packageList
	binaries []binary
	// What the last run without an instrument showed, by the test's key.
	scouted map[string]scouting
	tree    treeState
}

func main() {
	var err error
	if len(os.Args) == 4 {
		err = writeTesting(os.Args[1], os.Args[2], os.Args[3])
	} else {
		err = serve(os.Stdin, os.Stdout)
	}
	if err != nil && err != io.EOF {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func serve(input io.Reader, output io.Writer) error {
	d := &driver{indices: map[string]int{}, scouted: map[string]scouting{}}
	if err := receive(input, &d.hello); err != nil {
		return err
	}
	for index, path := range d.Sources {
		d.indices[d.Root+"/"+path] = index
	}
	if err := d.limitChildren(); err != nil {
		return err
	}
	d.tree = stateOf(d.Root)
	var reply interface{} = struct{}{}
	for {
		if err := send(output, reply); err != nil {
			return err
		}
		var next request
		err := receive(input, &next)
		if err == nil {
			reply, err = d.answer(&next)
		}
		if err != nil {
			return err
		}
	}
}

func (d *driver) answer(asked *request) (interface{}, error) {
	if asked.Op == "restored" {
		d.tree = stateOf(d.Root)
		return struct{}{}, nil
	}
	if len(d.tree.damaged) > 0 {
		return map[string][]string{"damaged": d.tree.damaged}, nil
	}
	switch asked.Op {
	case "speed":
		before, loop := probe.ForetracePace(), loopNanoseconds()
		return map[string]interface{}{"loop_ns": loop, "paces_ns": []int{before, probe.ForetracePace()}}, nil
	case "discover":
		return d.discover(asked, "Test")
	case "benchmarks":
		return d.discover(asked, "Benchmark")
	case "run":
		return d.run(asked)
	}
	return nil, fmt.Errorf("the driver for Go has no operation %q", asked.Op)
}

// loopNanoseconds times the loop by which a prompt describes the machine. A plain sum would be too fast to tell much.
func loopNanoseconds() float64 {
	const turns = 200000
	counts, least := map[int]int{}, math.Inf(1)
	for try := 0; try < 15; try++ {
		began := time.Now()
		for i := 0; i < turns; i++ {
			counts[i%1000] += i
		}
		least = math.Min(least, float64(time.Since(began))/turns)
	}
	return least
}

func seconds(count float64) time.Duration {
	return time.Duration(count * float64(time.Second))
}
