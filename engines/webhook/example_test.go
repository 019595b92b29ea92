package webhook_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
)

func ExampleNew() {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if _, err := io.WriteString(w, `{"status": {"allowed": true, "reason": "on call this week"}}`); err != nil {
			panic(err)
		}
	}))
	defer service.Close()

	engine, err := webhook.New(webhook.Config{
		Name:            "rota",
		Connection:      &rest.Config{Host: service.URL + "/authorize"},
		Version:         "v1",
		AuthorizedTTL:   webhook.DefaultAuthorizedTTL,
		UnauthorizedTTL: webhook.DefaultUnauthorizedTTL,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	question := &attributes.Attributes{User: attributes.User{Name: "alice"}, Verb: "get", Path: "/metrics"}
	for range 2 {
		decision, err := engine.Authorize(context.Background(), question)
		fmt.Println(decision.Verdict, decision.Reason, err)
	}
	fmt.Println("calls:", engine.Stats().Calls.Allowed)
	// Output:
	// Allow on call this week <nil>
	// Allow on call this week <nil>
	// calls: 1
}
