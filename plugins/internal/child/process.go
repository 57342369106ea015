package child

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"time"
)

// A process that has left the plugin's group may hold its pipes open for good.
const drainTime = 200 * time.Millisecond

// process is go-plugin's runner. Unlike the stock one, it keeps the host's
// standard input to itself, dies with the host, and takes its own children along.
type process struct {
	cmd       *exec.Cmd
	socketDir string
	log       *outputLog

	stdout, stderr *os.File
	exited         chan struct{}

	mu              sync.Mutex
	started, killed bool
	greeting        string
}

func newProcess(path string, program Program, logger *slog.Logger) *process {
	cmd := exec.Command(path, program.Args...)
	cmd.Env = append([]string{}, program.Env...)
	confine(cmd)
	return &process{cmd: cmd, log: &outputLog{logger: logger}, exited: make(chan struct{})}
}

func (p *process) Start(context.Context) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.killed {
		return context.Canceled
	}
	var stdout, stderr *os.File
	p.stdout, stdout, err = os.Pipe()
	if err != nil {
		return err
	}
	defer stdout.Close()
	p.stderr, stderr, err = os.Pipe()
	if err != nil {
		return err
	}
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	// Nothing is written to this pipe, so the plugin reads its end when the host is gone.
	if _, err := p.cmd.StdinPipe(); err != nil {
		return err
	}
	started := make(chan error)
	go p.run(started)
	err = <-started
	p.started = err == nil
	return err
}

func (p *process) run(started chan<- error) {
	// Linux signals the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	_ = p.cmd.Wait() // ProcessState has the outcome.
	p.kill()
	close(p.exited)
	deadline := time.Now().Add(drainTime)
	for _, pipe := range [...]*os.File{p.stdout, p.stderr} {
		if err := pipe.SetReadDeadline(deadline); err != nil {
			time.AfterFunc(drainTime, func() { _ = pipe.Close() })
		}
	}
}

// kill signals at most once, as the system may later give the id to another process.
func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.started && !p.killed {
		killGroup(p.cmd.Process)
	}
	p.killed = true
}

func (p *process) wait() {
	if p.started {
		<-p.exited
	}
}

func (p *process) release() {
	_ = p.stdout.Close()
	_ = p.stderr.Close()
	_ = os.RemoveAll(p.socketDir)
}

// Stdout gives go-plugin the first line. The rest goes to the log.
func (p *process) Stdout() io.ReadCloser { return io.NopCloser(&greeter{process: p}) }

// greeter reads the plugin's standard output, and keeps its first line for [process.explain].
type greeter struct {
	*process
	lines *bufio.Reader
	first bytes.Reader
}

func (g *greeter) Read(b []byte) (int, error) {
	if g.lines == nil {
		g.lines = bufio.NewReader(g.stdout)
		line, _, err := g.lines.ReadLine()
		if err != nil {
			return 0, io.EOF
		}
		g.mu.Lock()
		g.greeting = string(line)
		g.mu.Unlock()
		g.first.Reset([]byte(string(line) + "\n"))
	}
	if g.first.Len() > 0 {
		return g.first.Read(b)
	}
	_, _ = g.lines.WriteTo(g.log.writer())
	return 0, io.EOF
}

// PluginToHost keeps snapshots on this machine, whatever address the plugin names.
func (*process) PluginToHost(network, address string) (string, string, error) {
	if network == "tcp" {
		if at, err := netip.ParseAddrPort(address); err != nil || !at.Addr().IsLoopback() {
			return "", "", fmt.Errorf("it listens on %.80q, which is not a loopback IP address and port", address)
		}
	}
	return network, address, nil
}

func (*process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

// Kill is called by go-plugin when a start fails. A program that is on its way
// out gets a moment, so that its own exit status and last words are reported.
func (p *process) Kill(context.Context) error {
	select {
	case <-p.exited:
	case <-time.After(drainTime):
		p.kill()
	}
	return nil
}

func (p *process) ID() string {
	if p.cmd.Process == nil {
		return ""
	}
	return strconv.Itoa(p.cmd.Process.Pid)
}

func (p *process) Stderr() io.ReadCloser         { return p.stderr }
func (p *process) Name() string                  { return p.cmd.Path }
func (*process) Diagnose(context.Context) string { return "" }
