package files

import (
	"io/fs"
	"os"
	"time"
)

// coarsestClock is the longest timestamp tick among file systems. A file this
// young can change again without its timestamps moving.
const coarsestClock = 2 * time.Second

// Stamp tells one version of a file from another without reading it.
type Stamp struct {
	info  fs.FileInfo
	fault string
	young bool
}

func stampOf(info fs.FileInfo, err error) Stamp {
	if err != nil {
		return Stamp{fault: err.Error()}
	}
	age := time.Since(info.ModTime())
	return Stamp{info: info, young: age.Abs() < coarsestClock}
}

// ProvesUnchanged tells whether what was read under s is surely still what the file
// holds under the later stamp.
func (s Stamp) ProvesUnchanged(later Stamp) bool { return !s.young && s.info != nil && s.same(later) }

func (s Stamp) same(other Stamp) bool {
	if s.info == nil || other.info == nil {
		return s.info == other.info && s.fault == other.fault
	}
	return os.SameFile(s.info, other.info) && s.info.Size() == other.info.Size() &&
		s.info.ModTime().Equal(other.info.ModTime()) && changeTime(s.info).Equal(changeTime(other.info))
}
