package telemetry

import (
	"io"

	"github.com/rs/zerolog"

	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

// OperationalLog stands between the server and stderr, so that a reader who
// stalls holds up no reload and no handshake.
type OperationalLog struct{ buffer *lineBuffer }

// NewOperationalLog starts a log to out.
func NewOperationalLog(out io.Writer) *OperationalLog {
	// Lines are few, and go out at once in case the process is about to die.
	return &OperationalLog{newLineBuffer("operational", out, 0, zerolog.Nop())}
}

// Write takes one whole line of JSON, or drops it. It never blocks.
func (l *OperationalLog) Write(line []byte) (int, error) {
	return quote.Visible{To: lineWriter{buffer: l.buffer}}.Write(line)
}

// Close writes out all lines so far. If out is stalled there is nowhere to say so.
func (l *OperationalLog) Close() { l.buffer.close() }
