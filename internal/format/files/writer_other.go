//go:build !linux

package files

func (File) hasWriter() bool { return false }
