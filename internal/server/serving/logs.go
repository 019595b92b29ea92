package serving

import (
	"errors"
	"io"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/server/telemetry"
)

// logDestinations are where the server writes its decisions.
type logDestinations struct {
	// stdout is nil once a log has taken it.
	stdout io.Writer
	files  []*telemetry.LogFile
}

// errSharedLog keeps two writers from tearing each other's lines, and the tools from counting each request twice.
var errSharedLog = errors.New("the decision log goes there already: name another file, or give --decision-log off")

// open returns nil for a log that is off.
func (d *logDestinations) open(name string) (out io.Writer, err error) {
	switch name {
	case "off", "":
		return nil, nil
	case "stdout", "-":
		if out, d.stdout = d.stdout, nil; out == nil {
			return nil, errSharedLog
		}
		return out, nil
	}
	file, err := telemetry.OpenLogFile(name)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(d.files, file.Same) {
		err = errSharedLog
	}
	d.files = append(d.files, file)
	return file, err
}

func (d *logDestinations) reopen() {
	for _, file := range d.files {
		file.Reopen()
	}
}

func (d *logDestinations) close() (err error) {
	for _, file := range d.files {
		err = errors.Join(err, file.Close())
	}
	return err
}
