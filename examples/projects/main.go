// Command projects is an application behind the gateway. It has no sign-in and no rules of its own: it verifies
// the gateway's token, and asks what that user may see and do. docs/guides/application.md explains it.
package main

import (
	"flag"
	"fmt"
	"html/template"
	"log"
	"net/http"
	"slices"
	"time"
)

// project stands for a row of the application's database. Its tenant is a namespace of the policy.
type project struct{ Tenant, Name string }

var (
	projects = []project{{"acme", "billing"}, {"acme", "web"}, {"globex", "api"}, {"globex", "web"}, {"initech", "reports"}}
	buttons  = []string{"rename", "deploy", "delete"}
	client   = &http.Client{Timeout: 5 * time.Second}
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "where Envoy finds this application")
	authzen := flag.String("authzen", "http://127.0.0.1:9443", "the server's --review-addr")
	tokens := new(verifier)
	flag.StringVar(&tokens.keysURL, "jwks", "http://127.0.0.1:9192/.well-known/jwks.json", "the keys, on the server's --admin-addr")
	flag.StringVar(&tokens.issuer, "issuer", "https://authz.example.com", "the server's --identity-token-issuer")
	flag.StringVar(&tokens.audience, "audience", "projects", "the routes' audience")
	flag.Parse()

	handle := func(pattern string, serve func(w http.ResponseWriter, r *http.Request, user, token string) error) {
		http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			token := r.Header.Get("X-Remote-Identity")
			user, err := tokens.verify(token)
			if err != nil {
				log.Print("the token: ", err)
				http.Error(w, "Come in through the gateway.", http.StatusUnauthorized)
			} else if err := serve(w, r, user, token); err != nil {
				log.Print(err)
				http.Error(w, "Try again later.", http.StatusServiceUnavailable)
			}
		})
	}
	handle("GET /{$}", func(w http.ResponseWriter, _ *http.Request, user, token string) error {
		rows, err := rowsFor(decisionPoint{*authzen, token})
		if err != nil {
			return err
		}
		return page.Execute(w, pageData{user, rows})
	})
	// The gateway has checked this request. Hiding a button is only a courtesy.
	handle("POST /{tenant}/{name}/{button}", func(w http.ResponseWriter, r *http.Request, user, _ string) error {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, err := fmt.Fprintf(w, "%s pressed %s on %s/%s\n", user, r.PathValue("button"), r.PathValue("tenant"), r.PathValue("name"))
		return err
	})
	log.Fatal((&http.Server{Addr: *listen, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}

type pageData struct {
	User string
	Rows []row
}

type row struct {
	project
	Buttons []string
}

var page = template.Must(template.New("").Parse(`<!doctype html>
<title>Projects</title>
<h1>Projects of {{.User}}</h1>
<form method="post"><ul>
{{- range $p := .Rows}}
<li>{{$p.Tenant}}/{{$p.Name}}{{range $p.Buttons}} <button formaction="/{{$p.Tenant}}/{{$p.Name}}/{{.}}">{{.}}</button>{{end}}</li>
{{- end}}
</ul></form>
`))

// rowsFor makes two calls: a search for the projects, and one batch for all their buttons.
func rowsFor(point decisionPoint) (rows []row, err error) {
	found, complete, err := point.search("get")
	if err != nil {
		return nil, err
	}
	// If the search may have missed some, the batch asks about every project.
	candidates := slices.DeleteFunc(slices.Clone(projects), func(p project) bool {
		return complete && !slices.ContainsFunc(found, func(r resource) bool { return r.covers(p) })
	})
	verbs := append([]string{"get"}, buttons...)
	allowed, err := point.evaluate(candidates, verbs)
	if err != nil {
		return nil, err
	}
	for _, p := range candidates {
		if allowed[permission{p, "get"}] {
			rows = append(rows, row{p, slices.DeleteFunc(slices.Clone(buttons), func(verb string) bool { return !allowed[permission{p, verb}] })})
		}
	}
	return rows, nil
}
