//go:build unix

package plugins

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
	"github.com/tickdelta/tickdelta/plugins/internal/fixture"
	"github.com/tickdelta/tickdelta/transport/netsim"
)

var childFaults = []struct {
	name, role string
	signal     syscall.Signal
	senderOnly bool
}{
	{name: "killed", role: "plugin", signal: syscall.SIGKILL},
	{name: "frozen", role: "plugin", signal: syscall.SIGSTOP},
	{name: "exits", role: "plugin"},
	{name: "hangs", role: "plugin"},
	{name: "slow", role: "plugin"},
	{name: "wrong", role: "plugin"},
	{name: "huge", role: "foreign"},
	{name: "too many", role: "foreign"},
	{name: "too few", role: "foreign"},
	{name: "junk fields", role: "foreign", senderOnly: true},
	{name: "lies", role: "foreign", senderOnly: true},
}

// trouble is a match in which one end's plugin is a child process with a fault to come.
type trouble struct {
	*fixture.Match
	host         *Host
	stage        stage
	begin, cease func()
}

func forEachFault[T interface {
	testing.TB
	Run(string, func(T)) bool
}](tb T, options Options, network netsim.Config, run func(tb T, name string, arrange func() trouble)) {
	for _, fault := range childFaults {
		for end, where := range []string{"sender", "receiver"} {
			if end == 1 && fault.senderOnly {
				continue
			}
			tb.Run(fault.name+" at the "+where, func(tb T) {
				run(tb, fault.name, func() trouble {
					host, s := start(tb, fault.role, options)
					hosts := [2]*Host{host, host}
					hosts[1-end] = fixture.Embed(tb, fixture.Units{}, options)
					m := fixture.NewMatch(tb, hosts[0], hosts[1], network)
					m.StepUntilSplit()
					return trouble{m, host, s, func() {
						s.write("fault", fault.name)
						if fault.signal != 0 {
							testkit.NoError(tb, syscall.Kill(s.pid(), fault.signal))
						}
					}, func() { s.write("fault", "") }}
				})
			})
		}
	}
}

func TestChildFailsMidMatch(t *testing.T) {
	forEachFault(t, quick, netsim.Config{Delay: time.Millisecond}, func(t *testing.T, name string, arrange func() trouble) {
		t.Parallel()
		m := arrange()
		pid, before := m.stage.pid(), m.host.Stats()
		m.begin()
		testkit.Eventually(t, "the fault to be dealt with", func() bool {
			m.Step()
			switch s := m.host.Stats(); name {
			case "slow":
				return s.Late > before.Late+1
			case "lies":
				// Only the receiver's checksum can tell.
				return m.Receiver.Link().Stats().Unjoined > 1
			default:
				return s.Restarts > before.Restarts && !alive(pid)
			}
		})
		m.cease()
		m.StepUntilSplit()
		if n := m.Sender.Stats().Resyncs.Total(); n != 0 {
			t.Errorf("%d resyncs", n)
		}
	})
}

func TestFrozenChildHoldsUpNeitherTicksNorClose(t *testing.T) {
	options := quick
	options.HangTimeout = time.Hour
	host, s := start(t, "plugin", options)
	m := fixture.NewMatch(t, host, fixture.Embed(t, fixture.Units{}, options), netsim.Config{})
	m.StepUntilSplit()
	testkit.NoError(t, syscall.Kill(s.pid(), syscall.SIGSTOP))
	for range 50 {
		m.Step()
	}
	host.Close()
	if alive(s.pid()) {
		t.Error("the plugin outlived Close")
	}
}

// BenchmarkGap plays at 60 Hz over a round trip of 80 ms with the default options,
// and reports the longest time without a snapshot once the plugin has a fault.
func BenchmarkGap(b *testing.B) {
	forEachFault(b, Options{MaxReply: 1 << 20, Workers: 1}, fixture.Network, func(b *testing.B, _ string, arrange func() trouble) {
		var gap time.Duration
		for b.Loop() {
			m := arrange()
			m.Play(20)
			m.LongestGap()
			m.begin()
			m.Play(60)
			gap = max(gap, m.LongestGap())
		}
		b.ReportMetric(float64(gap.Milliseconds()), "gap-ms")
		b.ReportMetric(0, "ns/op")
	})
}

// alive takes a zombie for dead, since an orphan may have nobody to reap it.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && (err != nil || !strings.Contains(string(stat), ") Z "))
}

// startDoomedHost returns the id of a plugin, and a function that kills its host.
func startDoomedHost(tb testing.TB) (pid int, kill func()) {
	s := stage(tb.TempDir())
	program := s.program("host")
	host := exec.Command(program.Path, program.Args...)
	host.Env = program.Env
	testkit.NoError(tb, host.Start())
	kill = func() { _, _ = host.Process.Kill(), host.Wait() }
	tb.Cleanup(kill)
	testkit.Eventually(tb, "the host to start", func() bool { return s.read("started") != "" })
	return s.pid(), kill
}

func TestPluginDiesWithItsHost(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		pid, kill := startDoomedHost(t)
		if !alive(pid) {
			t.Fatal("the plugin is not running")
		}
		if frozen {
			testkit.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
		}
		kill()
		testkit.Eventually(t, "the plugin to end", func() bool { return !alive(pid) })
	}
}

// BenchmarkOrphan is the time for which a plugin outlives a host that is killed.
func BenchmarkOrphan(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		pid, kill := startDoomedHost(b)
		b.StartTimer()
		kill()
		testkit.Eventually(b, "the plugin to end", func() bool { return !alive(pid) })
	}
}

// This is what ends a plugin where the kernel does not.
func TestServeEndsWithItsStandardInput(t *testing.T) {
	s := stage(t.TempDir())
	program := s.program("plugin")
	plugin := exec.CommandContext(t.Context(), program.Path, program.Args...)
	plugin.Env = []string{"ROLE=plugin", "TICKDELTA_PLUGIN=field-encoder", "PLUGIN_UNIX_SOCKET_DIR=" + string(s)}
	if err := plugin.Run(); err != nil {
		t.Error(err)
	}
}

func TestWrapperScriptLeavesNothingBehind(t *testing.T) {
	s := stage(t.TempDir())
	program := s.program("plugin")
	program.Path, program.Args = testenv.Program(t, "sh"), []string{"-c", `"$0" "$1"; exit`, program.Path, program.Args[0]}
	host := testkit.Must(Start(t.Context(), program, quick))
	testkit.NoError(t, syscall.Kill(s.pid(), syscall.SIGSTOP))
	host.Close()
	testkit.Eventually(t, "the script's child to end", func() bool { return !alive(s.pid()) })
}

func TestLoadStartsMoreProcessesAndCloseEndsThem(t *testing.T) {
	options := quick
	options.Workers = 2
	options.HangTimeout = testkit.Patience
	host, s := start(t, "plugin", options)
	first := s.pid()
	s.write("fault", "busy")
	testkit.Eventually(t, "a second process", func() bool {
		var calls sync.WaitGroup
		for range 16 {
			calls.Go(func() { testkit.Must(host.Pack(t.Context(), fixture.StateAt(0))) })
		}
		calls.Wait()
		return host.Stats().Workers == 2
	})
	second := s.pid()
	host.Close()
	if first == second || alive(first) || alive(second) {
		t.Errorf("after Close, process %d is alive: %v, and process %d: %v", first, alive(first), second, alive(second))
	}
}
