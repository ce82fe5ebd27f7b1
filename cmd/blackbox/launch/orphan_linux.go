package launch

import (
	"os/exec"
	"syscall"
)

// tie has the kernel kill a child whose parent dies, as a test does at its timeout.
func tie(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
