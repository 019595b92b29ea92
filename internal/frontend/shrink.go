package frontend

// Shrink gives some bytes back.
func (l *Lease) Shrink(bytes int) {
	l.From.held.Add(-int64(bytes))
	l.bytes -= int64(bytes)
}
