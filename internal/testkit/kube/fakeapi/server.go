// Package fakeapi is a small API server on loopback that lists and watches
// what a test puts in it, and fails in the ways that real ones do.
package fakeapi

import (
	"cmp"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/kube"
)

// Token is the credential that a new Server accepts.
const Token = "the-readers-token"

// Object is a Kubernetes object. It belongs to the Server once it is Put.
type Object interface {
	runtime.Object
	metav1.Object
}

// Behaviour is how a Server departs from a healthy one.
type Behaviour struct {
	// Token replaces the default credential.
	Token string
	// Refuse gives the status with which to answer "list", "watch", a resource
	// such as "pods", or both as in "watch pods".
	Refuse map[string]int
	// JSONOnly ignores a wish for protobuf.
	JSONOnly bool
	// Version replaces the JSON at /version, which says 1.34.
	Version string
}

// Server is safe for concurrent use.
type Server struct {
	URL, Kubeconfig string
	CA              *testkit.Certificate

	server  *httptest.Server
	network *network
	codecs  codecs

	mu        sync.Mutex
	behaviour Behaviour
	objects   map[string]map[string]Object
	// history[i] has the version forgotten+i+1.
	history   []event
	forgotten int
	// news is closed and replaced at every change.
	news     chan struct{}
	listings [][]Object
	requests map[string]int
}

type event struct {
	resource    string
	before, now Object
}

// Start runs a Server until the test ends.
func Start(t testing.TB, objects ...Object) *Server {
	t.Helper()
	s := &Server{
		CA: testkit.NewCA(), codecs: newCodecs(), news: make(chan struct{}),
		objects: map[string]map[string]Object{}, requests: map[string]int{},
	}
	s.Put(objects...)
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.network = &network{Listener: s.server.Listener}
	s.server.Listener, s.server.EnableHTTP2 = s.network, true
	s.server.TLS = &tls.Config{Certificates: []tls.Certificate{s.CA.Server().TLS()}}
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.StartTLS()
	t.Cleanup(func() { _ = s.server.Config.Close() })
	s.URL = s.server.URL
	s.Kubeconfig = testkit.File(t, "kubeconfig", kube.Kubeconfig(s.URL, s.CA, Token))
	return s
}

// Put creates or replaces objects.
func (s *Server) Put(objects ...Object) {
	for _, object := range objects {
		s.change(object, object)
	}
}

// Delete removes the object of this one's kind, namespace and name.
func (s *Server) Delete(object Object) { s.change(object, nil) }

func (s *Server) change(named, now Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := cmp.Or(named.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(named).Elem().Name())
	resource, key := resourceOf(kind), named.GetNamespace()+"/"+named.GetName()
	if s.objects[resource] == nil {
		s.objects[resource] = map[string]Object{}
	}
	s.history = append(s.history, event{resource, s.objects[resource][key], now})
	if now == nil {
		delete(s.objects[resource], key)
	} else {
		now.SetResourceVersion(strconv.Itoa(s.version()))
		s.objects[resource][key] = now
	}
	close(s.news)
	s.news = make(chan struct{})
}

func resourceOf(kind string) string { return strings.ToLower(kind) + "s" }

func (s *Server) version() int { return s.forgotten + len(s.history) }

// Behave applies to requests from now on.
func (s *Server) Behave(b Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = b
}

// Forget drops all past events, as a restart does. To watch from before now is then a 410.
func (s *Server) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgotten, s.history = s.version(), nil
}

// Disconnect closes every connection.
func (s *Server) Disconnect() { s.server.CloseClientConnections() }

// BlackHole makes connections lose all data without a word. Turning it off
// helps only new ones.
func (s *Server) BlackHole(on bool) { s.network.blackHole(on) }

// Requests counts the answered requests such as "list pods" or "watch pods".
// A list counts once however many pages it has, and a list of one is a "probe".
func (s *Server) Requests(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[what]
}

// seenAs is the event that a watcher gets who sees only what matches.
func (e event) seenAs(matches func(Object) bool) (watch.EventType, Object) {
	was, is := e.before != nil && matches(e.before), e.now != nil && matches(e.now)
	switch {
	case was && is:
		return watch.Modified, e.now
	case is:
		return watch.Added, e.now
	case was:
		return watch.Deleted, e.before
	}
	return "", nil
}
