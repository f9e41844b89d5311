//go:build !linux

package browser

import "os/exec"

// Only Linux offers this.
func dieWithParent(*exec.Cmd) {}
