package metering

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickdelta/tickdelta/deltamw"
)

const (
	traceMagic      = "SDTRACE1"
	frameHeaderSize = 8
	// A trace is written out at this size or this age, in whole frames, so that a process that is killed leaves one that can be read.
	writeBytes = 32 << 10
	writeAge   = time.Second
	// maxOpenTraces leaves most of the usual 1,024 file descriptors to the game.
	maxOpenTraces = 256
)

var (
	errRecordBytes = errors.New("the traces have reached Config.RecordBytes")
	errOpenTraces  = fmt.Errorf("%d traces are open already", maxOpenTraces)
	errTraceTime   = errors.New("a trace cannot last more than 49 days")
)

// recorder is what the recordings of a Meter share: a folder and its bounds.
type recorder struct {
	folder string
	// run keeps apart the files of several processes, and of several Meters.
	run         string
	connections atomic.Uint64
	bytesLeft   atomic.Int64
	openTraces  atomic.Int32

	mu         sync.Mutex
	unrecorded uint64
	err        error
}

func newRecorder(folder string, limit int64) *recorder {
	r := &recorder{folder: folder, run: fmt.Sprintf("%s-%04x", time.Now().UTC().Format("20060102-150405"), rand.N(1<<16))}
	r.bytesLeft.Store(limit)
	return r
}

func (r *recorder) lose(messages int, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unrecorded += uint64(messages)
	r.err = cmp.Or(r.err, cause)
}

func (r *recorder) failures() (unrecorded uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unrecorded, r.err
}

// recording is the traces of one connection.
type recording struct {
	recorder *recorder
	name     string
	traces   map[traceKey]*traceFile
}

// traceKey names a trace. All Every streams share one, as they share one order. Any other stream has its own.
type traceKey struct {
	direction Direction
	every     bool
	stream    deltamw.StreamID
}

func (r *recorder) start() *recording {
	return &recording{recorder: r, name: fmt.Sprintf("%s-%d", r.run, r.connections.Add(1)), traces: map[traceKey]*traceFile{}}
}

func (r *recording) add(at time.Duration, direction Direction, message deltamw.Message) {
	key := traceKey{direction: direction, every: message.Delivery == deltamw.Every}
	if !key.every {
		key.stream = message.Stream
	}
	trace := r.traces[key]
	if trace == nil {
		trace = &traceFile{recorder: r.recorder}
		trace.err = trace.create(r.fileName(key))
		r.traces[key] = trace
	}
	trace.add(at, message.Bytes)
}

func (r *recording) fileName(key traceKey) string {
	name := r.name + [...]string{Sent: "-sent", Received: "-received"}[key.direction]
	if !key.every {
		name += fmt.Sprintf("-stream%d", key.stream)
	}
	return name + ".trace"
}

// write puts all frames so far into their files.
func (r *recording) write() {
	for _, trace := range r.traces {
		if trace.unwrittenFrames > 0 {
			trace.write()
		}
	}
}

func (r *recording) close() {
	for _, trace := range r.traces {
		trace.close()
	}
}

// traceFile is one trace. After its first failure it takes nothing more, so that it has no gap.
type traceFile struct {
	recorder *recorder
	file     *os.File
	err      error

	unwritten       []byte
	unwrittenFrames int
}

func (t *traceFile) create(name string) error {
	r := t.recorder
	if r.bytesLeft.Add(-int64(len(traceMagic))) < 0 {
		return errRecordBytes
	}
	if err := os.MkdirAll(r.folder, 0o700); err != nil {
		return err
	}
	if r.openTraces.Add(1) > maxOpenTraces {
		r.openTraces.Add(-1)
		return errOpenTraces
	}
	file, err := os.OpenFile(filepath.Join(r.folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		r.openTraces.Add(-1)
		return err
	}
	t.file = file
	_, err = file.WriteString(traceMagic)
	return err
}

func (t *traceFile) add(at time.Duration, message []byte) {
	if t.err == nil {
		t.err = t.reserve(at, len(message))
	}
	if t.err != nil {
		t.close()
		t.recorder.lose(1, t.err)
		return
	}
	t.unwritten = binary.LittleEndian.AppendUint32(t.unwritten, uint32(at.Milliseconds()))
	t.unwritten = binary.LittleEndian.AppendUint32(t.unwritten, uint32(len(message)))
	t.unwritten = append(t.unwritten, message...)
	t.unwrittenFrames++
	if len(t.unwritten) >= writeBytes {
		t.write()
	}
}

func (t *traceFile) reserve(at time.Duration, size int) error {
	if at.Milliseconds() > math.MaxUint32 {
		return errTraceTime
	}
	if t.recorder.bytesLeft.Add(-int64(frameHeaderSize+size)) < 0 {
		return errRecordBytes
	}
	return nil
}

func (t *traceFile) write() {
	if _, err := t.file.Write(t.unwritten); err != nil {
		t.err = err
		t.recorder.lose(t.unwrittenFrames, err)
	}
	t.unwritten = t.unwritten[:0]
	t.unwrittenFrames = 0
}

func (t *traceFile) close() {
	if t.file == nil {
		return
	}
	t.write()
	if err := t.file.Close(); err != nil {
		t.recorder.lose(0, err)
	}
	t.file = nil
	t.unwritten = nil
	t.recorder.openTraces.Add(-1)
}
