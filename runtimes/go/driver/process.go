package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Of each stream, this much of the end is read.
const outputBytes = 1 << 20

type runPlan struct {
	binary, folder string
	// The name of a test, or of a benchmark if there are iterations.
	target     string
	iterations uint64
	// The probe's mode, and the period or the rate of its instrument.
	mode      string
	setting   int64
	lastReset int
	limit     time.Duration
}

// execution is what one process did.
type execution struct {
	report
	state *os.ProcessState
	// Set if the driver ended it.
	stopped        *ending
	stdout, stderr string
	profile        []byte
	leftProcesses  bool
}

// limitChildren sets the limits that they inherit, and has their orphans come to the driver.
func (d *driver) limitChildren() error {
	const adoptOrphans = 36
	if _, _, err := syscall.RawSyscall(syscall.SYS_PRCTL, adoptOrphans, 1, 0); err != 0 {
		return err
	}
	for resource, most := range map[int]uint64{syscall.RLIMIT_DATA: d.MemoryLimit, syscall.RLIMIT_FSIZE: d.FileLimit} {
		// This fails only where the limit is lower already.
		syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most})
	}
	return nil
}

func (plan runPlan) arguments() []string {
	parts := strings.Split(plan.target, "/")
	for at, part := range parts {
		parts[at] = "^" + regexp.QuoteMeta(part) + "$"
	}
	pattern := strings.Join(parts, "/")
	if plan.iterations == 0 {
		return []string{"-test.run=" + pattern}
	}
	return []string{"-test.run=^$", "-test.bench=" + pattern, fmt.Sprintf("-test.benchtime=%dx", plan.iterations)}
}

func (d *driver) execute(plan runPlan) (*execution, error) {
	folder, err := os.MkdirTemp(d.Work, "run")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	command := exec.Command(plan.binary, plan.arguments()...)
	command.Dir, command.SysProcAttr = plan.folder, &syscall.SysProcAttr{Setpgid: true}
	orders := fmt.Sprintf("FORETRACE_PROBE=%s %d %d\n%s/report\n%s", plan.mode, plan.setting, plan.lastReset, folder, plan.target)
	command.Env = append(os.Environ(), "PWD="+plan.folder, "GOMAXPROCS=1", orders)
	if plan.mode == "allocations" {
		// A collection empties each sync.Pool, and so changes what is allocated. Only near the limit does it still run.
		limit := fmt.Sprint("GOMEMLIMIT=", d.MemoryLimit/2)
		command.Env = append(command.Env, "GOGC=off", limit, "GODEBUG="+os.Getenv("GODEBUG")+",memprofilerate=0")
	}
	// Files, since reading a pipe would take the processor from the test.
	var streams [2]*os.File
	for at := range streams {
		if streams[at], err = os.CreateTemp(folder, "output"); err != nil {
			return nil, err
		}
		defer streams[at].Close()
	}
	command.Stdout, command.Stderr = streams[0], streams[1]
	if err := command.Start(); err != nil {
		return nil, err
	}
	run := &execution{stopped: d.await(command, plan.limit)}
	run.state, run.leftProcesses = command.ProcessState, endOrphans()
	run.stdout, run.stderr = endOf(streams[0]), endOf(streams[1])
	said, _ := os.ReadFile(folder + "/report")
	run.report = readReport(string(said))
	run.profile, _ = os.ReadFile(folder + "/report.profile")
	d.tidy()
	return run, nil
}

// await waits for the process, and says why it had to be ended, if it had.
func (d *driver) await(command *exec.Cmd, limit time.Duration) (stopped *ending) {
	done := make(chan error)
	go func() { done <- command.Wait() }()
	deadline, census := time.NewTimer(limit), time.NewTicker(250*time.Millisecond)
	free := freeBytes(d.Work)
	defer deadline.Stop()
	defer census.Stop()
	for stopped == nil {
		select {
		case <-done:
			return nil
		case <-deadline.C:
			stopped = &ending{Outcome: "timeout", Message: fmt.Sprintf("it did not end within %.3g s", limit.Seconds())}
		case <-census.C:
			if len(descendants()) > d.ProcessLimit {
				stopped = &ending{Outcome: "crashed", Message: fmt.Sprintf("it started over %d processes", d.ProcessLimit)}
			} else if free-freeBytes(d.Work) > mostWritten && d.writtenBytes() > mostWritten {
				stopped = &ending{Outcome: "crashed", Message: "it wrote over 1 GB of files"}
			}
		}
	}
	syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
	command.Process.Kill()
	<-done
	return stopped
}

// endOrphans ends all that a test has left running, and says whether there was any.
func endOrphans() (found bool) {
	for {
		ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err == syscall.ECHILD {
			return found
		}
		if found = true; ended == 0 {
			for _, process := range descendants() {
				syscall.Kill(process, syscall.SIGKILL)
			}
			time.Sleep(time.Millisecond)
		}
	}
}

func descendants() []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if process, err := strconv.Atoi(entry.Name()); err == nil {
			text, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
			var state string
			var parent int
			// The name before them is in parentheses, and may hold anything.
			fmt.Sscan(string(text[strings.LastIndex(string(text), ")")+1:]), &state, &parent)
			children[parent] = append(children[parent], process)
		}
	}
	found := []int{os.Getpid()}
	for at := 0; at < len(found); at++ {
		parent := found[at]
		found = append(found, children[parent]...)
		delete(children, parent)
	}
	return found[1:]
}

func endOf(stream *os.File) string {
	facts, err := stream.Stat()
	if err != nil {
		return ""
	}
	text := make([]byte, least(facts.Size(), outputBytes))
	count, _ := stream.ReadAt(text, facts.Size()-int64(len(text)))
	return string(text[:count])
}

func least(one, other int64) int64 {
	if one < other {
		return one
	}
	return other
}

func most(one, other int64) int64 {
	return -least(-one, -other)
}
