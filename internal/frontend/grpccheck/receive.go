package grpccheck

import (
	"context"
	"encoding/binary"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend"
)

// maxMessageBytes is far above what Envoy sends unless it is told to send large bodies.
const maxMessageBytes = 16 << 20

var errTooLarge = fmt.Errorf("the check is larger than %d bytes", maxMessageBytes)

// sizedStream is what grpc-go's stream offers beyond its documented interface. It is the only way to
// learn a message's size before gRPC has buffered all of it, and to answer one that is too large.
type sizedStream interface {
	RecvCompress() string
	ReadMessageHeader(header []byte) error
	Read(bytes int) (mem.BufferSlice, error)
}

// receiveWithin returns a call's message within the lease. refusal is for one that is left unread, which still
// gets an answer. failure is for a broken call, which cannot.
func receiveWithin(ctx context.Context, l *frontend.Lease, whole func(any) error) (message rawMessage, refusal, failure error) {
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(sizedStream)
	if !ok || stream.RecvCompress() != "" && stream.RecvCompress() != encoding.Identity {
		return receiveUnsized(l, whole)
	}
	var header [5]byte // A flag for compression, and the size.
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return nil, nil, err
	}
	size := binary.BigEndian.Uint32(header[1:])
	switch {
	case header[0] != 0:
		return nil, errMalformed, nil
	case size > maxMessageBytes:
		return nil, errTooLarge, nil
	}
	if err := l.Grow(frontend.RequestOverhead + int(size)); err != nil {
		return nil, err, nil
	}
	data, err := stream.Read(int(size))
	defer data.Free()
	return owned(data), nil, err
}

// owned returns bytes that nothing overwrites, since caches keep strings of a request.
func owned(data mem.BufferSlice) []byte {
	if len(data) == 1 {
		// gRPC reads a small message into this type, which belongs to no pool.
		if unpooled, ok := data[0].(mem.SliceBuffer); ok {
			return unpooled
		}
	}
	return data.Materialize()
}

// receiveUnsized must allow for the largest message until it has this one.
func receiveUnsized(l *frontend.Lease, whole func(any) error) (message rawMessage, refusal, failure error) {
	if err := l.Grow(maxMessageBytes); err != nil {
		return nil, err, nil
	}
	received := new(rawMessage)
	failure = whole(received)
	l.Release()
	return *received, l.Grow(frontend.RequestOverhead + len(*received)), failure
}
