package transporttest_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tickdelta/tickdelta/transport"
	"github.com/tickdelta/tickdelta/transport/netsim"
	"github.com/tickdelta/tickdelta/transport/transporttest"
)

func pipes(limits transport.Limits, wrap func(transport.Channel) transport.Channel) transporttest.Adapter {
	return transporttest.Adapter{
		Reliable: limits.Reliable > 0, Unreliable: limits.Unreliable > 0,
		Pair: func(t *testing.T) (transport.Channel, transport.Channel) {
			a, b, err := netsim.NewPipe(limits, netsim.Config{})
			if err != nil {
				t.Fatal(err)
			}
			return wrap(a), b
		},
	}
}

func ExampleRun() {
	// In a test file this is func TestContract(t *testing.T).
	_ = func(t *testing.T) {
		transporttest.Run(t, transporttest.Adapter{
			Reliable: true,
			Pair: func(*testing.T) (transport.Channel, transport.Channel) {
				a, b, _ := netsim.NewPipe(transport.Limits{Reliable: 1 << 16}, netsim.Config{})
				return a, b
			},
		})
	}
}

func TestPipesKeepTheContract(t *testing.T) {
	for _, limits := range []transport.Limits{{Reliable: 1 << 20}, {Unreliable: 1200}, {Reliable: 500, Unreliable: 100}} {
		t.Run(fmt.Sprint(limits), func(t *testing.T) {
			transporttest.Run(t, pipes(limits, func(ch transport.Channel) transport.Channel { return ch }))
		})
	}
}

// flawed breaks the contract in the way that the check of that name looks for.
type flawed struct {
	transport.Channel
	check string
}

func (f flawed) Send(lane transport.Lane, msg []byte) error {
	switch {
	case f.check == "EverySizeArrivesWhole" && len(msg) > 1376:
		_ = f.Channel.Send(lane, msg[:1376])
		msg = msg[1376:]
	case f.check == "RefusalsDoNoHarm" && len(msg) == 0:
		return nil
	case f.check == "ReliableHoldsTheSenderBack":
		_ = f.Channel.Send(lane, msg)
		return nil
	}
	return f.Channel.Send(lane, msg)
}

func TestSuiteFindsFlaws(t *testing.T) {
	if check := os.Getenv("TRANSPORTTEST_FLAW"); check != "" {
		transporttest.Run(t, pipes(transport.Limits{Reliable: 1 << 16}, func(ch transport.Channel) transport.Channel {
			return flawed{ch, check}
		}))
		return
	}
	for _, check := range []string{"EverySizeArrivesWhole", "RefusalsDoNoHarm", "ReliableHoldsTheSenderBack"} {
		cmd := exec.Command(os.Args[0], "-test.run=TestSuiteFindsFlaws/"+check)
		cmd.Env = append(os.Environ(), "TRANSPORTTEST_FLAW="+check)
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), "FAIL: TestSuiteFindsFlaws/"+check) {
			t.Errorf("%s missed its flaw: %v\n%s", check, err, out)
		}
	}
}
