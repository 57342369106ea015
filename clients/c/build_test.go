package c_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
)

// built is the folder of all that the tests compile.
var built string

func TestMain(m *testing.M) {
	if command := os.Getenv(playerVariable); command != "" {
		playForJudge(strings.Split(command, "\n"), os.Args[len(os.Args)-1])
		return
	}
	var err error
	built, err = os.MkdirTemp("", "tickdelta-c")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

var strict = strings.Fields("-std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Werror -Iinclude")

// A build is one way to compile the library.
type build struct {
	name, compiler string
	flags          []string
	// onMalloc replaces the library's allocator with one that the sanitizers can watch.
	onMalloc bool
	// emulator runs what the machine cannot.
	emulator string

	once    sync.Once
	objects []string
	err     error

	mu       sync.Mutex
	programs map[string]string
}

const sanitizers = "-g -fsanitize=address,undefined -fno-sanitize-recover=all"

var (
	release = &build{name: "release", compiler: "gcc", flags: []string{"-O2"}}
	// The three builds that follow each take another form of the mixer and of the checksum.
	sanitized = &build{name: "sanitized", compiler: "clang", flags: strings.Fields("-O0 -DTD_NO_DISPATCH " + sanitizers), onMalloc: true}
	portable  = &build{name: "portable", compiler: "gcc", flags: []string{"-O0", "-DTD_PORTABLE"}}
	arm64     = &build{name: "arm64", compiler: "aarch64-linux-gnu-gcc", flags: []string{"-O1", "-static"}, emulator: "qemu-aarch64"}

	allBuilds = []*build{release, sanitized, portable, arm64}
)

func run(command ...string) error {
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	return nil
}

func librarySources() []string {
	sources, _ := filepath.Glob("src/*.c")
	return sources
}

func (b *build) compileLibrary() {
	sources := librarySources()
	if b.onMalloc {
		sources[slices.Index(sources, filepath.Join("src", "heap.c"))] = filepath.Join("tests", "malloc_heap.c")
	}
	failures := make([]error, len(sources))
	turns := make(chan struct{}, runtime.GOMAXPROCS(0))
	var running sync.WaitGroup
	for i, source := range sources {
		object := filepath.Join(built, b.name+"-"+filepath.Base(source)+".o")
		b.objects = append(b.objects, object)
		turns <- struct{}{}
		running.Add(1)
		go func() {
			defer running.Done()
			failures[i] = run(slices.Concat([]string{b.compiler, "-c", source, "-o", object}, strict, b.flags)...)
			<-turns
		}()
	}
	running.Wait()
	b.err = errors.Join(failures...)
}

// program links a source file with the library, and returns the command that runs it.
func (b *build) program(tb testing.TB, source string, flags ...string) []string {
	tb.Helper()
	// The C code is the same under the race detector, and the Go code has its own tests there.
	testenv.NothingToRace(tb)
	testenv.Program(tb, b.compiler)
	var command []string
	if b.emulator != "" {
		command = []string{testenv.Program(tb, b.emulator)}
	}
	b.once.Do(b.compileLibrary)
	if b.err != nil {
		tb.Fatal(b.err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.programs[source] == "" {
		path := filepath.Join(built, b.name+"-"+strings.TrimSuffix(filepath.Base(source), ".c"))
		if err := run(slices.Concat([]string{b.compiler, source, "-o", path}, strict, b.flags, b.objects, flags)...); err != nil {
			tb.Fatal(err)
		}
		if b.programs == nil {
			b.programs = map[string]string{}
		}
		b.programs[source] = path
	}
	return append(command, b.programs[source])
}

func onEachBuild(t *testing.T, test func(*testing.T, *build)) {
	t.Helper()
	for _, b := range allBuilds {
		t.Run(b.name, func(t *testing.T) { test(t, b) })
	}
}
