//go:build unix

package child

import (
	"os"
	"syscall"
)

// killGroup also ends what a wrapper script has started.
func killGroup(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
	_ = p.Kill() // It may have left its group.
}
