package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

// guidingProfile is what "make build" optimises the program by.
const guidingProfile = "cmd/kube-extauthz/checks.pgo"

// profile records the server's CPU profile under load, for the compiler.
func (b *bench) profile() error {
	console, err := freeAddress()
	if err != nil {
		return err
	}
	// A profile names its program's path, which should not tell of this checkout.
	program, err := os.ReadFile(b.server)
	if err != nil {
		return err
	}
	copied := filepath.Join(b.dir, "kube-extauthz")
	if err := os.WriteFile(copied, program, 0o700); err != nil {
		return err
	}
	recording := *b
	recording.server = copied
	p, err := onLoopback(func(address string) (*process, error) {
		return recording.startOursAt("--grpc-addr", address, medium, "KUBE_EXTAUTHZ_CONSOLE_ADDR="+console)
	})
	if err != nil {
		return err
	}
	defer p.stop()
	loaded := make(chan error, 1)
	go func() {
		_, err := b.load(p, medium, "-d", "30s")
		loaded <- err
	}()
	return errors.Join(download("http://"+console+"/debug/pprof/profile?seconds=30", guidingProfile), <-loaded)
}

func download(url, path string) error {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(response.Body)
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return os.WriteFile(path, content, 0o644)
}
