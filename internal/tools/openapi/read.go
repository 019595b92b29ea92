package openapi

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const (
	// maxReferences bounds a chain of $refs, and so ends a circle of them.
	maxReferences = 16
	// maxRoutes is what a route map may hold.
	maxRoutes = 50_000
)

// methods are in the order of their routes. HEAD is first, since a GET route would take its requests.
var methods = []string{"HEAD", "GET", "QUERY", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "TRACE"}

// operation is one method on one path of one server.
type operation struct {
	at         document.Value
	id, method string
	// template is its path as the document writes it.
	template   string
	base, path path
	// mainBase is the base of its first server.
	mainBase path
	// tags are sorted, and distinct.
	tags []string
	// parameters are the lists of its path item, and then its own.
	parameters []document.Value
	public     bool
	scopes     []string
	// markedAdmin is set if its own fields, other than its tags, say that it is for administrators.
	markedAdmin bool
	// widened is set if its route takes other requests as well.
	widened bool
	// nearCustom is set if it has a custom method, or differs from another operation only by one.
	nearCustom bool
}

type reader struct {
	root     document.Value
	basePath string
	// swagger is nil for OpenAPI 3.
	swagger *swagger
	// scopes is nil unless they are wanted.
	scopes *scopeReader
	// places has what each $ref leads through, so that many need not each read a large mapping again.
	places map[string]map[string]document.Value
}

func (r *reader) operations(root document.Fields) []operation {
	rootBases := r.rootBases(root)
	warnOfOptionalSecurity(root.Get("security"))
	var operations []operation
	for _, entry := range root.Get("paths").Fields().All {
		if strings.HasPrefix(entry.Name, "x-") {
			continue
		}
		// Some documents tell operations on one path apart by a query or a fragment.
		template, _, _ := strings.Cut(strings.ReplaceAll(entry.Name, "#", "?"), "?")
		widened := template != entry.Name
		var patterns map[string]string
		if r.swagger != nil {
			template, patterns = takePatterns(template)
		}
		p, err := parsePath(template)
		if err != nil {
			entry.Key.Errorf("path %q: %v", entry.Name, err)
			continue
		}
		widened = widened || slices.ContainsFunc(p, func(s segment) bool { return s.kind == mixed })
		if widened {
			entry.Key.Warnf("a route matches whole segments only, so the one for %q also takes other requests: review it", entry.Name)
		}
		if strings.Contains(template, "/:") {
			entry.Key.Warnf("path %q: a segment that starts with a colon is matched as it stands: a parameter is written {name}", entry.Name)
		}
		for _, o := range r.pathItem(entry.Value, rootBases) {
			o.template, o.path, o.widened = entry.Name, p, widened
			if r.swagger != nil {
				o.path = r.swagger.path(p, patterns, &o)
			}
			operations = append(operations, o)
		}
		if len(operations) > maxRoutes {
			entry.Key.Errorf("this would take more than %d routes", maxRoutes)
			break
		}
	}
	return operations
}

func (r *reader) rootBases(root document.Fields) []path {
	basePath := root.Get("basePath")
	switch {
	case r.basePath != "":
		return []path{readBase(r.root, r.basePath)}
	case r.swagger != nil && basePath.Present():
		return r.bases(root.Get("servers"), []path{readBase(basePath, basePath.Text())})
	case basePath.Present():
		basePath.Warnf("OpenAPI 3 has no basePath, so it is not read: list it in servers, or give it with --base-path")
	}
	return r.bases(root.Get("servers"), []path{nil})
}

// pathItem returns the operations of an item and of those that it refers to.
func (r *reader) pathItem(item document.Value, bases []path) []operation {
	var chain []document.Fields
	for found := true; found; {
		if len(chain) == maxReferences {
			item.Errorf("$ref leads in a circle, or through more than %d items", maxReferences)
			return nil
		}
		chain = append(chain, item.Fields())
		item, found = r.resolve(chain[len(chain)-1].Get("$ref"))
	}
	var parameters []document.Value
	for _, fields := range slices.Backward(chain) {
		parameters = append(parameters, fields.Get("parameters"))
		r.warnOfSlashes(fields.Get("parameters"))
		bases = r.bases(fields.Get("servers"), bases)
	}

	var operations []operation
	for _, fields := range chain {
		if more := fields.Get("additionalOperations"); more.Present() {
			more.Warnf("additionalOperations get no routes")
		}
		warnOfUnknownKeys(fields)
		for _, method := range methods {
			at := fields.Get(strings.ToLower(method))
			if !at.Written() {
				continue
			}
			own := at.Fields()
			// Only the operation's own word counts: at the top, an empty list often just quiets a linter.
			security := own.Get("security")
			o := operation{at: at, id: own.Get("operationId").Quietly().Text(), method: method, public: security.Present() && security.Empty()}
			o.parameters = append(slices.Clip(parameters), own.Get("parameters"))
			if warnOfOptionalSecurity(security); r.scopes != nil {
				o.scopes = r.scopes.of(security)
			}
			r.warnOfSlashes(own.Get("parameters"))
			o.markedAdmin = saysAdmin(o.id) || needsAdmin(security) || own.Get("x-internal").Quietly().Bool(false)
			o.tags = readTags(own.Get("tags"))
			ownBases := r.bases(own.Get("servers"), bases)
			for _, o.base = range ownBases {
				o.mainBase = ownBases[0]
				operations = append(operations, o)
			}
		}
	}
	return operations
}

func readTags(list document.Value) []string {
	var tags []string
	items := list.Quietly().Items()
	if len(items) == 0 && !list.Empty() {
		list.Warnf("tags is not a list, so the operation counts as untagged: write tags: [name]")
	}
	for _, item := range items {
		if tag := item.FreeText(); tag != "" {
			tags = append(tags, norm.NFC.String(tag))
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

// warnOfUnknownKeys finds an operation under a key such as GET, whose requests would go to another route.
func warnOfUnknownKeys(item document.Fields) {
	known := append(strings.Fields(strings.ToLower(strings.Join(methods, " "))), "$ref", "summary", "description", "servers", "parameters", "additionalOperations")
	for _, field := range item.All {
		if !slices.Contains(known, field.Name) && !strings.HasPrefix(field.Name, "x-") {
			field.Key.Warnf("%q is no part of a path item, and gets no route%s", field.Name, problem.Suggest(field.Name, known))
		}
	}
}

// resolve follows a JSON pointer. It returns false if there is none, and after reporting a bad one.
func (r *reader) resolve(ref document.Value) (document.Value, bool) {
	if !ref.Written() {
		return ref, false
	}
	pointer, isLocal := strings.CutPrefix(ref.Text(), "#/")
	pointer, err := url.PathUnescape(pointer)
	if !isLocal || err != nil {
		ref.Errorf("$ref %q is not a place in this document: bundle its files into one first", ref.Text())
		return ref, false
	}
	v, walked := r.root, ""
	for key := range strings.SplitSeq(pointer, "/") {
		if r.places[walked] == nil && v.IsMapping() {
			r.places[walked] = map[string]document.Value{}
			for _, field := range v.Fields().All {
				r.places[walked][field.Name] = field.Value
			}
		}
		next, found := r.places[walked][strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")]
		if !found {
			v = ref
			break
		}
		v, walked = next, walked+"/"+key
	}
	if !v.IsMapping() {
		ref.Errorf("$ref %q leads to no path item", ref.Text())
	}
	return v, v.IsMapping()
}
