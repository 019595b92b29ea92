package node

import (
	"maps"
	"slices"
)

// edge says that a node reaches target because of the object via.
type edge struct {
	target *ref
	via    *Object
}

// graph holds these relations:
//
//	node <- Pod <- Secret, ConfigMap, ServiceAccount, ResourceClaim
//	node <- Pod <- PersistentVolumeClaim <- PersistentVolume <- Secret
//	node <- VolumeAttachment, ResourceSlice, PodCertificateRequest
//
// It is searched from the node's side, where the fan-out is small: a secret
// may serve every pod in the cluster, but a node runs only a few hundred.
type graph struct {
	// edges are each node's direct relations, sorted by target.
	edges map[string][]edge
	// volumes are the PersistentVolumes bound to each claim.
	volumes map[ref][]*Object
}

// with returns a changed graph that shares the untouched nodes with g.
func (g graph) with(removed, added []*Object) graph {
	gone := make(map[*Object]bool, len(removed))
	nodes, claims := map[string][]*Object{}, map[ref][]*Object{}
	for _, o := range removed {
		gone[o] = true
		if o.claim != nil {
			claims[*o.claim] = nil
		} else if o.node != "" {
			nodes[o.node] = nil
		}
	}
	for _, o := range added {
		if o.claim != nil {
			claims[*o.claim] = append(claims[*o.claim], o)
		} else if o.node != "" {
			nodes[o.node] = append(nodes[o.node], o)
		}
	}

	g.edges = replace(g.edges, nodes, func(old []edge, arrivals []*Object) []edge {
		edges := slices.DeleteFunc(slices.Clone(old), func(e edge) bool { return gone[e.via] })
		for _, o := range arrivals {
			for i := range o.refs {
				edges = append(edges, edge{&o.refs[i], o})
			}
		}
		slices.SortStableFunc(edges, func(a, b edge) int { return a.target.compare(b.target) })
		return edges
	})
	g.volumes = replace(g.volumes, claims, func(old, arrivals []*Object) []*Object {
		return append(slices.DeleteFunc(slices.Clone(old), func(o *Object) bool { return gone[o] }), arrivals...)
	})
	return g
}

// replace returns old with the entries of the touched keys rebuilt, copying it
// only if there are any.
func replace[K comparable, V any](old map[K][]V, touched map[K][]*Object, rebuild func([]V, []*Object) []V) map[K][]V {
	if len(touched) == 0 {
		return old
	}
	next := make(map[K][]V, max(len(old), len(touched)))
	maps.Copy(next, old)
	for key, arrivals := range touched {
		if values := rebuild(old[key], arrivals); len(values) > 0 {
			next[key] = values
		} else {
			delete(next, key)
		}
	}
	return next
}

// relation returns the object that relates the node to target, or nil.
func (g graph) relation(node string, target ref) *Object {
	edges := g.edges[node]
	search := func(r ref) (int, bool) {
		return slices.BinarySearchFunc(edges, r, func(e edge, r ref) int { return e.target.compare(&r) })
	}
	if i, found := search(target); found {
		return edges[i].via
	}
	if target.kind != persistentVolume && target.kind != secret {
		return nil
	}
	for i, _ := search(ref{kind: claim}); i < len(edges) && edges[i].target.kind == claim; i++ {
		for _, volume := range g.volumes[*edges[i].target] {
			if slices.Contains(volume.refs, target) {
				return volume
			}
		}
	}
	return nil
}
