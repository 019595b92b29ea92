package abac_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/abac"
)

func ExampleNew() {
	authorizer := abac.New([]abac.Policy{{User: "*", Readonly: true, NonResourcePath: "/docs/*"}})
	for _, group := range []string{attributes.AllAuthenticated, attributes.AllUnauthenticated} {
		a := &attributes.Attributes{User: attributes.User{Name: "someone", Groups: []string{group}}, Verb: "get", Path: "/docs/start"}
		decision, err := authorizer.Authorize(context.Background(), a)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(group, decision.Verdict)
	}
	// Output:
	// system:authenticated Allow
	// system:unauthenticated NoOpinion
}
