package realnet

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const insideVariable = "TICKDELTA_INSIDE_NAMESPACE"

// inNamespace runs the test again in a process with a network and mounts of its
// own, where the shell commands of setup come first, and then body. It needs no root.
func inNamespace(t *testing.T, setup string, body func()) {
	if os.Getenv(insideVariable) == t.Name() {
		shell(t, "ip link set lo up\n"+setup)
		body()
		return
	}
	t.Parallel()
	testenv.Program(t, "ip")
	testenv.Program(t, "nft")
	cmd := exec.Command(os.Args[0], "-test.parallel=32", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), insideVariable+"="+t.Name(), "QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING=true",
		"GODEBUG=netdns=go", "NO_PROXY=*")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		Unshareflags: syscall.CLONE_NEWNS,
		UidMappings:  []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings:  []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		testenv.Missing(t, "the system allows no namespace: "+err.Error())
	}
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func shell(t *testing.T, commands string) {
	t.Helper()
	if out, err := exec.CommandContext(testkit.Context(t), "sh", "-ec", commands).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", commands, err, out)
	}
}

// dropping returns the setup for a network that silently drops the packets of an nftables match.
func dropping(match string) string {
	return "nft 'add table inet path; add chain inet path in { type filter hook input priority 0; }; add rule inet path in " + match + " drop'\n"
}
