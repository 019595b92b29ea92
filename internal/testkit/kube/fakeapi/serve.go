package fakeapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	b := s.behaviour
	s.mu.Unlock()
	kind, known := s.codecs.kinds[r.URL.Path]
	mediaType := runtime.ContentTypeJSON
	// A custom resource has no protobuf.
	if !b.JSONOnly && kind.GroupVersion() != ownVersion() && strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		mediaType = runtime.ContentTypeProtobuf
	}
	out := s.codecs.reply(w, mediaType)

	resource, verb := resourceOf(kind.Kind), "list"
	if r.FormValue("watch") == "true" {
		verb = "watch"
	}
	selector := testkit.Must(labels.Parse(r.FormValue("labelSelector")))
	matches := func(o Object) bool { return selector.Matches(labels.Set(o.GetLabels())) }
	switch refusal := cmp.Or(b.Refuse[verb], b.Refuse[resource], b.Refuse[verb+" "+resource]); {
	case r.Header.Get("Authorization") != "Bearer "+cmp.Or(b.Token, Token):
		out.object(http.StatusUnauthorized, failure(http.StatusUnauthorized))
	case r.URL.Path == "/version":
		_, _ = w.Write([]byte(cmp.Or(b.Version, `{"major":"1","minor":"34"}`)))
	case !known:
		out.object(http.StatusNotFound, failure(http.StatusNotFound))
	case refusal != 0:
		out.object(refusal, failure(refusal))
	case verb == "watch":
		s.watch(out, r, resource, matches)
	default:
		out.object(http.StatusOK, s.page(r, kind, matches))
	}
}

// page serves all pages of a list from the state at its first.
func (s *Server) page(r *http.Request, kind schema.GroupVersionKind, matches func(Object) bool) runtime.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	resource, limit := resourceOf(kind.Kind), testkit.Must(strconv.Atoi(r.FormValue("limit")))
	var listing, offset, version int
	if _, err := fmt.Sscan(r.FormValue("continue"), &listing, &offset, &version); err != nil {
		listing, version = len(s.listings), s.version()
		all := slices.Collect(maps.Values(s.objects[resource]))
		s.listings = append(s.listings, slices.DeleteFunc(all, func(o Object) bool { return !matches(o) }))
		if limit == 1 {
			s.requests["probe"]++
		} else {
			s.requests["list "+resource]++
		}
	}
	rest := s.listings[listing][offset:]
	items := make([]runtime.Object, min(limit, len(rest)))
	for i := range items {
		items[i] = rest[i]
	}
	listKind := kind.GroupVersion().WithKind(kind.Kind + "List")
	list := testkit.Must(s.codecs.scheme.New(listKind))
	list.GetObjectKind().SetGroupVersionKind(listKind)
	position := testkit.Must(meta.ListAccessor(testkit.Must(list, meta.SetList(list, items))))
	position.SetResourceVersion(strconv.Itoa(version))
	if len(rest) > limit {
		position.SetContinue(fmt.Sprint(listing, offset+limit, version))
	}
	return list
}

func (s *Server) watch(out reply, r *http.Request, resource string, matches func(Object) bool) {
	version := testkit.Must(strconv.Atoi(r.FormValue("resourceVersion")))
	timeout := time.After(time.Duration(testkit.Must(strconv.Atoi(r.FormValue("timeoutSeconds")))) * time.Second)
	s.mu.Lock()
	s.requests["watch "+resource]++
	s.mu.Unlock()
	for {
		s.mu.Lock()
		history, forgotten, news := s.history, s.forgotten, s.news
		s.mu.Unlock()
		if version < forgotten {
			out.event(watch.Error, failure(http.StatusGone))
			return
		}
		for _, e := range history[min(version-forgotten, len(history)):] {
			version++
			if kind, object := e.seenAs(matches); e.resource == resource && object != nil {
				sent := object.DeepCopyObject().(Object)
				sent.SetResourceVersion(strconv.Itoa(version))
				out.event(kind, sent)
			}
		}
		_ = http.NewResponseController(out.ResponseWriter).Flush()
		select {
		case <-news:
		case <-timeout:
			return
		case <-r.Context().Done():
			return
		}
	}
}
