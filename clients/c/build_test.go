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
	// byCMake has the library compiled as a part of a game's CMake project.
	byCMake bool
	// emulator runs what the machine cannot.
	emulator string

	once    sync.Once
	objects []string
	err     error

	mu       sync.Mutex
	programs map[string]string
}

const sanitizers = "-gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all"

var (
	release = &build{name: "release", compiler: "gcc", flags: []string{"-O2"}}
	// The three builds that follow each take another form of the mixer and of the checksum.
	sanitized = &build{name: "sanitized", compiler: "clang", flags: strings.Fields("-O0 -DTD_NO_DISPATCH " + sanitizers), onMalloc: true}
	portable  = &build{name: "portable", compiler: "gcc", flags: []string{"-O0", "-DTD_PORTABLE"}, byCMake: true}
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

func cmakeOutput(name string) string { return filepath.Join(built, "game", "build", name) }

// compileGame builds the TCP example, with a file of C++, in a project outside the checkout.
func (b *build) compileGame() {
	project := filepath.Join(built, "game")
	lists := `cmake_minimum_required(VERSION 3.16)
project(game C CXX)
add_subdirectory(tickdelta)
add_executable(game tcp.c engine.cpp)
target_link_libraries(game PRIVATE tickdelta::tickdelta)
target_compile_options(game PRIVATE -Wall -Wextra -pedantic -Werror)
target_compile_options(tickdelta PRIVATE ` + strings.Join(slices.Concat(strict, b.flags), " ") + ")\n"
	b.objects = []string{cmakeOutput("tickdelta/libtickdelta.a")}
	b.err = errors.Join(
		os.CopyFS(filepath.Join(project, "tickdelta"), os.DirFS(".")),
		os.CopyFS(project, os.DirFS("examples")),
		os.WriteFile(filepath.Join(project, "engine.cpp"), []byte("#include <tickdelta.h>\nconst char *ok = td_status_name(TD_OK);\n"), 0o600),
		os.WriteFile(filepath.Join(project, "CMakeLists.txt"), []byte(lists), 0o600),
		run("cmake", "-S", project, "-B", cmakeOutput(""), "-DCMAKE_C_COMPILER="+b.compiler),
		run("cmake", "--build", cmakeOutput(""), "--parallel", fmt.Sprint(runtime.GOMAXPROCS(0))),
	)
}

// needLibrary compiles the library, unless an earlier test has.
func (b *build) needLibrary(tb testing.TB) {
	tb.Helper()
	// The C code is the same under the race detector, and the Go code has its own tests there.
	testenv.NothingToRace(tb)
	testenv.Program(tb, b.compiler)
	compile := b.compileLibrary
	if b.byCMake {
		testenv.Program(tb, "cmake")
		compile = b.compileGame
	}
	b.once.Do(compile)
	if b.err != nil {
		tb.Fatal(b.err)
	}
}

// program links a source file with the library, and returns the command that runs it.
func (b *build) program(tb testing.TB, source string, flags ...string) []string {
	tb.Helper()
	var command []string
	if b.emulator != "" {
		command = []string{testenv.Program(tb, b.emulator)}
	}
	b.needLibrary(tb)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.programs[source] == "" {
		path := filepath.Join(built, b.name+"-"+strings.TrimSuffix(filepath.Base(source), ".c"))
		if err := run(slices.Concat([]string{b.compiler, source, "-o", path}, strict, b.flags, flags, b.objects, []string{"-lm"})...); err != nil {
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
