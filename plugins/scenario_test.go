//go:build unix

package plugins

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/internal/testenv"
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
	*match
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
					hosts[1-end] = embed(tb, units{}, options)
					m := newMatch(tb, hosts[0], hosts[1], network)
					m.stepUntilSplit()
					return trouble{m, host, s, func() {
						if s.write("fault", fault.name); fault.signal != 0 {
							must(0, syscall.Kill(s.pid(), fault.signal))
						}
					}, func() { s.write("fault", "") }}
				})
			})
		}
	}
}

func TestS23ChildFailsMidMatch(t *testing.T) {
	forEachFault(t, quick, netsim.Config{Delay: time.Millisecond}, func(t *testing.T, name string, arrange func() trouble) {
		t.Parallel()
		m := arrange()
		pid, before := m.stage.pid(), m.host.Stats()
		m.begin()
		eventually(t, "the fault is dealt with", func() bool {
			m.step()
			switch s := m.host.Stats(); name {
			case "slow":
				return s.Late > before.Late+1
			case "lies":
				// Only the receiver's checksum can tell.
				return m.receiver.Link().Stats().Unjoined > 1
			default:
				return s.Restarts > before.Restarts && !alive(pid)
			}
		})
		m.cease()
		m.stepUntilSplit()
		if n := m.sender.Stats().Resyncs.Total(); n != 0 {
			t.Errorf("%d resyncs", n)
		}
	})
}

func TestS23FrozenChildHoldsUpNeitherTicksNorClose(t *testing.T) {
	options := quick
	options.HangTimeout = time.Hour
	host, s := start(t, "plugin", options)
	m := newMatch(t, host, embed(t, units{}, options), netsim.Config{})
	m.stepUntilSplit()
	must(0, syscall.Kill(s.pid(), syscall.SIGSTOP))
	for range 50 {
		m.step()
	}
	if host.Close(); alive(s.pid()) {
		t.Error("the plugin outlived Close")
	}
}

// BenchmarkGap plays at 60 Hz over a round trip of 80 ms with the default options,
// and reports the longest time without a snapshot once the plugin has a fault.
func BenchmarkGap(b *testing.B) {
	forEachFault(b, Options{MaxReply: 1 << 20}, network, func(b *testing.B, _ string, arrange func() trouble) {
		var gap time.Duration
		for b.Loop() {
			m := arrange()
			m.play(20)
			m.longestGap()
			m.begin()
			m.play(60)
			gap = max(gap, m.longestGap())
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
	must(0, host.Start())
	kill = func() { _, _ = host.Process.Kill(), host.Wait() }
	tb.Cleanup(kill)
	eventually(tb, "the host has started", func() bool { return s.read("started") != "" })
	return s.pid(), kill
}

func TestS24PluginDiesWithItsHost(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		pid, kill := startDoomedHost(t)
		if !alive(pid) {
			t.Fatal("the plugin is not running")
		}
		if frozen {
			must(0, syscall.Kill(pid, syscall.SIGSTOP))
		}
		kill()
		eventually(t, "the plugin has ended", func() bool { return !alive(pid) })
	}
}

// BenchmarkOrphan is the time for which a plugin outlives a host that is killed.
func BenchmarkOrphan(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		pid, kill := startDoomedHost(b)
		b.StartTimer()
		kill()
		eventually(b, "the plugin has ended", func() bool { return !alive(pid) })
	}
}

// This is what ends a plugin where the kernel does not.
func TestS24ServeEndsWithItsStandardInput(t *testing.T) {
	s := stage(t.TempDir())
	program := s.program("plugin")
	plugin := exec.CommandContext(t.Context(), program.Path, program.Args...)
	plugin.Env = []string{"ROLE=plugin", "TICKDELTA_PLUGIN=field-encoder", "PLUGIN_UNIX_SOCKET_DIR=" + string(s)}
	if err := plugin.Run(); err != nil {
		t.Error(err)
	}
}

func TestS24WrapperScriptLeavesNothingBehind(t *testing.T) {
	s := stage(t.TempDir())
	program := s.program("plugin")
	program.Path, program.Args = testenv.Program(t, "sh"), []string{"-c", `"$0" "$1"; exit`, program.Path, program.Args[0]}
	host := must(Start(t.Context(), program, quick))
	must(0, syscall.Kill(s.pid(), syscall.SIGSTOP))
	host.Close()
	eventually(t, "the script's child has ended", func() bool { return !alive(s.pid()) })
}
