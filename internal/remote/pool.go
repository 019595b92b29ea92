package remote

import "slices"

// Retirer asks another server. Retire closes it without failing the requests that an older snapshot is still deciding.
type Retirer interface{ Retire() }

// Pool holds clients by all that they were made from, so that a load with the same
// settings gets the same one, with its cache, connections and counts. It is not safe for concurrent use.
type Pool struct{ clients map[any]Retirer }

// Pooled returns the client that is there under a key, else the fresh one. A fresh
// client holds nothing until it is asked, so a spare one needs no closing.
func Pooled[K comparable, C Retirer](p *Pool, key K, fresh C) C {
	type typedKey struct {
		key K
		_   [0]*C // Clients of two types may have equal keys.
	}
	if c, ok := p.clients[typedKey{key: key}].(C); ok {
		return c
	}
	if p.clients == nil {
		p.clients = map[any]Retirer{}
	}
	p.clients[typedKey{key: key}] = fresh
	return fresh
}

// RetireExcept closes all other clients.
func (p *Pool) RetireExcept(used []Retirer) {
	for key, c := range p.clients {
		if !slices.Contains(used, c) {
			c.Retire()
			delete(p.clients, key)
		}
	}
}
