//go:build !linux

package up

import "syscall"

// diesWithUs has nothing to offer here: a child outlives a parent that is killed.
func diesWithUs() *syscall.SysProcAttr { return nil }
