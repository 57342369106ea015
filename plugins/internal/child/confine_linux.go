package child

import (
	"os/exec"
	"syscall"
)

// confine has the kernel end the plugin with the host, even if it is frozen.
func confine(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
