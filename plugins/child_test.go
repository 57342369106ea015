package plugins

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/convert"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/plugins/internal/pluginv1"
)

// The test binary is also the plugins, and the host that a test kills.
func TestMain(m *testing.M) {
	if role := os.Getenv("ROLE"); role != "" && len(os.Args) == 2 {
		act(role, stage(os.Args[1]))
	}
	m.Run()
}

// stage is a folder in which a test tells its plugin how to misbehave, and learns its process id.
type stage string

func (s stage) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(string(s), name))
	return string(content)
}

func (s stage) write(name, content string) {
	path := filepath.Join(string(s), name)
	if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		panic(err)
	}
}

func (s stage) pid() int { return testkit.Must(strconv.Atoi(s.read("pid"))) }

func (s stage) program(role string) Program {
	return Program{Path: testkit.Must(os.Executable()), Args: []string{string(s)}, Env: []string{"ROLE=" + role}}
}

func act(role string, s stage) {
	if role != "host" {
		s.write("pid", strconv.Itoa(os.Getpid()))
	}
	switch role {
	case "plugin":
		fmt.Fprintln(os.Stderr, "starting with", strings.Join(os.Environ(), " "))
		Serve(fixture.Units{Version: s.read("version"), BeforeJoin: s.misbehave})
	case "foreign":
		serveForeign(s)
	case "host":
		testkit.Must(Start(context.Background(), s.program("plugin"), Options{StartTimeout: testkit.Patience}))
		s.write("started", "yes")
	case "print":
		fmt.Println(s.read("line"))
	case "quit":
		fmt.Fprintln(os.Stderr, "no licence key"+s.read("line"))
		os.Exit(3)
	}
	time.Sleep(testkit.Patience)
	os.Exit(0)
}

func (s stage) misbehave() (wrong bool) {
	switch fault := s.read("fault"); fault {
	case "exits":
		os.Exit(1)
	case "panics":
		panic("oh no")
	case "hangs":
		time.Sleep(testkit.Patience)
	case "slow":
		time.Sleep(2 * childDeadline)
	case "busy":
		time.Sleep(childDeadline / 15)
	case "chatty":
		fmt.Println("a word on stdout")
		fmt.Fprint(os.Stderr, strings.Repeat("x", 100_000), "\n", strings.Repeat("a word on stderr\n", 1000))
	default:
		return fault == "wrong"
	}
	return false
}

// foreign is a plugin without go-plugin, which breaks the protocol as Serve never would.
type foreign struct {
	pluginv1.EncoderServer
	stage stage
}

func serveForeign(s stage) {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	service := grpc.NewServer()
	if s.read("fault") != "serves nothing" {
		pluginv1.RegisterEncoderServer(service, foreign{pluginv1.NewService(testkit.Must(convert.New(fixture.Units{}))), s})
	}
	fmt.Printf("1|1|tcp|%s|grpc\n", listener.Addr())
	go service.Serve(listener) //nolint:errcheck // It serves until the process ends.
}

func (f foreign) Describe(ctx context.Context, request *pluginv1.DescribeRequest) (*pluginv1.DescribeResponse, error) {
	if f.stage.read("fault") == "bad schema" {
		return &pluginv1.DescribeResponse{Schema: "[[type]]\nname = 'a b'"}, nil
	}
	return f.EncoderServer.Describe(ctx, request)
}

func (f foreign) Convert(ctx context.Context, request *pluginv1.ConvertRequest) (*pluginv1.ConvertResponse, error) {
	response := testkit.Must(f.EncoderServer.Convert(ctx, request))
	switch first := response.Results[0]; f.stage.read("fault") {
	case "huge":
		first.Snapshot = make([]byte, request.MaxResponseBytes)
	case "too many":
		for range 100_000 {
			response.Results = append(response.Results, &pluginv1.Result{})
		}
	case "too few":
		response.Results = nil
	case "junk fields":
		first.Fields = []byte("junk")
	case "lies":
		first.Fields[5]++
	}
	return response, nil
}

const childDeadline = 150 * time.Millisecond

// quick has generous limits for what is not under test, and short pauses.
var quick = Options{
	Deadline: childDeadline, HangTimeout: 6 * childDeadline, StartTimeout: testkit.Patience,
	MinBackoff: 5 * time.Millisecond, MaxBackoff: 40 * time.Millisecond, MaxReply: 1 << 20, Workers: 1,
}

func start(tb testing.TB, role string, options Options) (*Host, stage) {
	tb.Helper()
	s := stage(tb.TempDir())
	host, err := Start(tb.Context(), s.program(role), options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { host.Close() })
	return host, s
}
