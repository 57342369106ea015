//go:build !unix

package child

import (
	"os"
	"os/exec"
)

func confine(*exec.Cmd) {}

func killGroup(p *os.Process) { _ = p.Kill() }
