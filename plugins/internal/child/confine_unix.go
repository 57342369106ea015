//go:build unix && !linux

package child

import (
	"os/exec"
	"syscall"
)

func confine(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
