//go:build !linux

package launch

import "os/exec"

func tie(*exec.Cmd) {}
