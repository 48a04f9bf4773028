package main

import (
	encoding "encoding/binary"
	"encoding/json"
	"io"
)

// hello is the first frame. Its paths are as the driver sees them.
type hello struct {
	Root    string
	Sources []string
	// The command, and the flags of every build.
	Go    string
	Flags []string
	// The overlay that puts the probe into the package testing.
	Testing string
	// The driver's own folder, and those that are emptied after each run.
	Work    string
	Scratch []string
	// Outside the project, only files under these paths can be a test's data.
	Readable     []string
	MemoryLimit  uint64 `json:"memory_limit"`
	FileLimit    uint64 `json:"file_limit"`
	ProcessLimit int    `json:"process_limit"`
}

// request has the fields of every operation. The rest of this file follows worker/protocol.rs too.
type request struct {
	Op      string
	Paths   []string
	Timeout float64

	Test string
	// Zero for a test.
	Iterations uint64
	Edits      map[string][]byte
	Instrument string
	Period     int64 `json:"period_ns"`
	Timed      bool
}

type ending struct {
	Outcome       string `json:"outcome"`
	ExceptionType string `json:"exception_type,omitempty"`
	FailureLine   int    `json:"failure_line,omitempty"`
	Message       string `json:"message"`
}

type collection struct {
	Tests    []string  `json:"tests"`
	Others   []string  `json:"others"`
	Problems []problem `json:"problems"`
}

type problem struct {
	File string `json:"file"`
	ending
}

type runReply struct {
	Ending        ending        `json:"ending"`
	Observed      string        `json:"observed,omitempty"`
	LeftProcesses bool          `json:"left_processes"`
	Inputs        *inputs       `json:"inputs,omitempty"`
	RanAs         []interface{} `json:"ran_as,omitempty"`
	BuildSeconds  float64       `json:"build_seconds"`
}

type inputs struct {
	Files    []fileRead        `json:"files"`
	Packages map[string]string `json:"packages"`
	Built    map[string]string `json:"built"`
}

type fileRead struct {
	Path     string          `json:"path"`
	AtImport bool            `json:"at_import"`
	Readers  [][]interface{} `json:"readers"`
}

type observed struct {
	Wall          int64    `json:"wall_ns"`
	Queued        int64    `json:"queued_ns"`
	Process       int64    `json:"process_ns"`
	Thread        int64    `json:"thread_ns"`
	Paces         [2]int64 `json:"paces_ns"`
	PeakBytes     int64    `json:"peak_bytes"`
	ResidentRise  int64    `json:"resident_rise_bytes"`
	Samples       int64    `json:"samples"`
	Sampled       int64    `json:"sampled_ns"`
	SampledSleep  int64    `json:"sampled_sleep_ns"`
	UnsampledWait int64    `json:"unsampled_wait_ns"`
	Blind         int64    `json:"blind_ns"`
	Displaced     bool     `json:"displaced"`
	Codes         []code   `json:"codes,omitempty"`
	Sites         []site   `json:"sites,omitempty"`
}

// code has no name, which leaves it to foretrace to find the function that holds the line.
type code struct {
	File      int    `json:"file"`
	Name      string `json:"name"`
	FirstLine int    `json:"first_line"`
}

type site struct {
	Code        int   `json:"code"`
	Line        int   `json:"line"`
	Ran         bool  `json:"ran"`
	RanBefore   bool  `json:"ran_in_fixture"`
	Nanoseconds int64 `json:"ns"`
	Visits      int64 `json:"line_events"`
	Bytes       int64 `json:"bytes"`
}

// place is a line of the file with this index in Sources.
type place struct{ file, line int }

func (o *observed) add(at place, values site) {
	values.Code, values.Line = len(o.Codes), at.line
	o.Codes, o.Sites = append(o.Codes, code{File: at.file, FirstLine: at.line}), append(o.Sites, values)
}

// A frame is four bytes of length, then that much JSON.
func receive(input io.Reader, message interface{}) error {
	var length uint32
	if err := encoding.Read(input, encoding.LittleEndian, &length); err != nil {
		return err
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(input, body); err != nil {
		return err
	}
	return json.Unmarshal(body, message)
}

func send(output io.Writer, message interface{}) error {
	body, err := json.Marshal(message)
	if err == nil {
		_, err = output.Write(append(encoding.LittleEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	return err
}
