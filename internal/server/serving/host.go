package serving

import (
	"context"
	"io/fs"
	"net"

	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
)

// Host is the program around a server, which has requests of its own to decide.
type Host interface {
	Listen(ctx context.Context, address string, socketMode fs.FileMode) (net.Listener, error)
	// Attach comes before the first load.
	Attach(module.Core)
	// AwaitsCluster tells that the files have loaded, and that the rest of the start may take any time.
	AwaitsCluster()
	Ready()
	// Published follows each new snapshot.
	Published()
	// Streams returns nil if the host checks none again.
	Streams() *module.StreamCounts
}

// alone is the Host of a server that has its process to itself.
type alone struct{}

func (alone) Listen(ctx context.Context, address string, socketMode fs.FileMode) (net.Listener, error) {
	return Listen(ctx, address, socketMode)
}

func (alone) Attach(module.Core)            {}
func (alone) AwaitsCluster()                {}
func (alone) Ready()                        {}
func (alone) Published()                    {}
func (alone) Streams() *module.StreamCounts { return nil }
