package telemetry

import (
	"bytes"
	"io/fs"
	"os"
	"sync/atomic"
)

// LogFile appends to whichever file has its path, and so follows rotation.
// Writes must not overlap.
type LogFile struct {
	path   string
	file   atomic.Pointer[os.File]
	opened fs.FileInfo
	reopen atomic.Bool
	// begun tells that what is written to the file next starts a line, or goes on with one of ours.
	begun bool
}

// OpenLogFile creates the file if need be.
func OpenLogFile(path string) (*LogFile, error) {
	f := &LogFile{path: path}
	return f, f.open()
}

func (f *LogFile) open() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return err
	}
	f.opened, f.begun = info, !info.Mode().IsRegular()
	if last := f.file.Swap(file); last != nil {
		_ = last.Close() // Its writes have reported their own errors.
	}
	return nil
}

// Same tells whether both are one regular file. It must not overlap a write.
func (f *LogFile) Same(other *LogFile) bool {
	return f.opened.Mode().IsRegular() && os.SameFile(f.opened, other.opened)
}

// Reopen makes the next write open the path again. It never blocks.
func (f *LogFile) Reopen() { f.reopen.Store(true) }

// Write looks at the path each time, which is cheap since lines come in
// batches. If the path cannot be opened it fails, and does not fall back on a
// file that nobody may read again.
func (f *LogFile) Write(lines []byte) (int, error) {
	// Opening a pipe again could wait for a reader for ever.
	if f.opened.Mode().IsRegular() && (f.reopen.Swap(false) || f.moved()) {
		if err := f.open(); err != nil {
			return 0, err
		}
	}
	file := f.file.Load()
	if !f.begun && !bytes.HasPrefix(lines, []byte("\n")) && f.endsInATornLine() {
		if _, err := file.WriteString("\n"); err != nil {
			return 0, err
		}
	}
	written, err := file.Write(lines)
	f.begun = f.begun || written > 0
	return written, err
}

// endsInATornLine finds what a full disk or a crash left. In doubt it is true, which costs a blank line.
func (f *LogFile) endsInATornLine() bool {
	info, err := f.file.Load().Stat()
	if err != nil || info.Size() == 0 {
		return err != nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return true
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err != nil || last[0] != '\n'
}

func (f *LogFile) moved() bool {
	now, err := os.Stat(f.path)
	return err != nil || !os.SameFile(now, f.opened)
}

// Close may overlap a write that is stalled.
func (f *LogFile) Close() error { return f.file.Load().Close() }
