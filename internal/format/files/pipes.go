package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// IsPipe tells whether a path can be read only once, so that it can be neither watched nor reloaded.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return path == Stdin || err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// Pipes reads each pipe once, for all Readers of one command. They may run at the same time.
type Pipes struct {
	Stdin io.Reader
	mu    sync.Mutex
	read  map[string]*piped
}

type piped struct {
	text []byte
	err  error
}

// TookStdin tells, once the Readers are done, whether standard input is used up.
func (p *Pipes) TookStdin() bool { return p.read[Stdin] != nil || p.read["/dev/stdin"] != nil }

func (p *Pipes) file(path string) File {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.read == nil {
		p.read = map[string]*piped{}
	}
	if p.read[path] == nil {
		p.read[path] = new(piped)
		p.read[path].text, p.read[path].err = p.drain(path)
	}
	if path == Stdin {
		return File{Path: "stdin", Real: path, piped: p.read[path]}
	}
	return File{Path: path, Real: path, piped: p.read[path]}
}

func (p *Pipes) drain(path string) ([]byte, error) {
	in := p.Stdin
	if path != Stdin {
		pipe, err := os.Open(path)
		if err != nil {
			return nil, cause(err)
		}
		defer pipe.Close() //nolint:errcheck // Nothing was written.
		in = pipe
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	switch {
	case len(text) > MaxSize:
		return nil, fmt.Errorf("larger than the limit of %d MiB: split it into files", MaxSize>>20)
	case len(text) == 0 && err == nil:
		// An empty policy would pass for one that allows nothing.
		return nil, errors.New("the pipe is empty: see whether the command that writes to it failed")
	}
	return text, cause(err)
}
