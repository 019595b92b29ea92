package serving

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// splitAddress reads "host:port" or "unix:PATH". It takes gRPC's "unix:///path" too.
func splitAddress(address string) (network, location string) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		return "unix", strings.TrimPrefix(path, "//")
	}
	return "tcp", address
}

// Dial connects to one of a server's addresses.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	network, location := splitAddress(address)
	return new(net.Dialer).DialContext(ctx, network, location)
}

// Listen leaves a socket's mode to the umask if socketMode is 0.
func Listen(ctx context.Context, address string, socketMode fs.FileMode) (net.Listener, error) {
	network, location := splitAddress(address)
	// An abstract socket has no file.
	isFile := network == "unix" && !strings.HasPrefix(location, "@")
	if isFile {
		if err := removeStaleSocket(ctx, location); err != nil {
			return nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, network, location)
	if err != nil || !isFile || socketMode == 0 {
		return listener, err
	}
	if err := os.Chmod(location, socketMode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// removeStaleSocket removes what a killed server left behind, and nothing else.
func removeStaleSocket(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // Listening will say what is wrong, if anything is.
	}
	if info.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err == nil {
		return errors.Join(fmt.Errorf("another server is listening on %s", path), conn.Close())
	}
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return err
	}
	return os.Remove(path)
}
