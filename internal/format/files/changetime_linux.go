package files

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime moves even when a tool restores the modification time, as cp -p does.
func changeTime(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}
