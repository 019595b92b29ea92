package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/internal/format/eventstream"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const (
	// The longest list has this many items, of 250 bytes each.
	mostItems    = 40_000
	filterPolicy = `{apiVersion: kube-extauthz.github.io/v1, kind: Grant, metadata: {name: even}, spec: {subjects: [{kind: User, name: ann}],
  namespaces: ["*"], names: ["even-*"], rules: [{verbs: [use], apiGroups: [""], resources: [models]}]}}`
	filterRoutes = `{apiVersion: kube-extauthz.github.io/v1, kind: RouteMap, routes: [{name: models, match: {methods: [GET]},
  require: [{verb: list, resource: models}], filter: {items: data, keep: [{verb: use, resource: models, name: "{item.id}"}]}}]}`
)

// filter shows how Envoy's CPU time for a filtered list grows with the list. Every other item is kept.
func (b *bench) filter() error {
	lengths, lists := []int{mostItems / 100, mostItems / 10, mostItems}, map[string]string{}
	for _, length := range lengths {
		lists[fmt.Sprint("/", length)] = listOf(length)
	}
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text := lists[r.URL.Path]
		if w.Header().Set("Content-Type", r.Header.Get("Accept")); r.Header.Get("Accept") == eventstream.MediaType {
			text = "data: " + text + "\n\n"
		}
		_, _ = io.WriteString(w, text) // The client counts the items.
	}))
	defer backend.Close()
	dir, err := os.MkdirTemp(b.dir, "")
	if err != nil {
		return err
	}
	for name, text := range map[string]string{"policy.yaml": filterPolicy, "routes.yaml": filterRoutes, "tokens.csv": "ann-token,ann,1"} {
		if err := os.WriteFile(dir+"/"+name, []byte(text), 0o600); err != nil {
			return err
		}
	}
	s := b.withModule(setup{}, []string{"--policy=" + dir + "/policy.yaml", "--routes=" + dir + "/routes.yaml", "--token-auth-file=" + dir + "/tokens.csv"})
	defer s.stop()
	if err := s.start(b.envoy, dir, backend.Listener.Addr().String()); err != nil {
		return err
	}
	for _, mediaType := range []string{"application/json", eventstream.MediaType} {
		costs := make([][]float64, len(lengths))
		for range b.pairs {
			for i, length := range lengths {
				cost, err := s.costOfList(mediaType, length)
				if costs[i] = append(costs[i], cost); err != nil {
					return err
				}
			}
		}
		b.row("Filtering "+mediaType+": CPU ms for 0.1 MB; then 1 MB against that, and 10 MB against 1", "%.1f; %s, %s",
			median(costs[0]), spread(ratios(costs[1], costs[0])), spread(ratios(costs[2], costs[1])))
	}
	return nil
}

func listOf(length int) string {
	items := make([]string, length)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":"%s-%05d","description":%q}`, []string{"even", "odd"}[i%2], i, strings.Repeat("word ", 43))
	}
	return `{"data":[` + strings.Join(items, ",") + "]}"
}

// costOfList is in milliseconds. Each length is asked for until as many bytes have passed.
func (s *setup) costOfList(mediaType string, length int) (float64, error) {
	before, err := s.envoy.cpuTimeAtRest()
	if err != nil {
		return 0, err
	}
	calls := 3 * mostItems / length
	for range calls {
		request := testkit.Must(http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/%d", s.envoy.address, length), nil))
		request.Header = http.Header{"Accept": {mediaType}, "Authorization": {"Bearer ann-token"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		shown, err := io.ReadAll(response.Body)
		if _ = response.Body.Close(); err != nil {
			return 0, err
		}
		if text := string(shown); strings.Count(text, `"even-`) != length/2 || strings.Contains(text, `"odd-`) {
			return 0, fmt.Errorf("a list of %d gave %s: %.200s", length, response.Status, text)
		}
	}
	after, err := s.envoy.cpuTimeAtRest()
	return micros(after-before) / 1000 / float64(calls), err
}
