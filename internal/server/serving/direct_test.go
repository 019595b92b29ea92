package serving

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func directPair(t *testing.T) (ours, theirs net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	if theirs, err = net.Dial("tcp", listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if ours, err = direct(listener).Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = ours.Close(), theirs.Close() })
	return ours, theirs
}

func TestADirectSocketCarriesMoreThanTheKernelBuffers(t *testing.T) {
	ours, theirs := directPair(t)
	sent := bytes.Repeat([]byte("0123456789a"), 3<<20)
	go func() {
		_, _ = io.CopyN(theirs, theirs, int64(len(sent)))
		_ = theirs.Close()
	}()
	go func() { _, _ = ours.Write(sent) }()
	if got, err := io.ReadAll(ours); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes back: %v", len(got), len(sent), err)
	}
}

func TestADirectSocketHeedsDeadlinesAndFailsOnceClosed(t *testing.T) {
	ours, theirs := directPair(t)
	_ = ours.SetDeadline(time.Now().Add(20 * time.Millisecond))
	if n, err := ours.Write(make([]byte, 64<<20)); !errors.Is(err, os.ErrDeadlineExceeded) || n == 64<<20 {
		t.Errorf("a write that nobody reads gave %d, %v", n, err)
	}
	if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read of nothing gave %v", err)
	}
	_ = ours.SetDeadline(time.Time{})
	_ = theirs.Close()
	if _, err := ours.Write(make([]byte, 64<<20)); err == nil {
		t.Error("a write to a peer that has gone succeeded")
	}
	_ = ours.Close()
	if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after Close gave %v", err)
	}
}
