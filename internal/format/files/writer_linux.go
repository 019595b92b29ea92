package files

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter tells whether a program has the file open for writing, as a shell has all through
// "render > policy.yaml". Linux tells so by refusing a lease, but only to the file's owner.
func (f File) hasWriter() bool {
	if f.Stamp.info == nil || !f.Stamp.info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(f.Real)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // Closing ends the lease too, unless a child process has the file.
	}
	return errors.Is(err, unix.EAGAIN)
}
