package node_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/engines/node"
)

func ExampleAuthorizer_With() {
	pod := node.FromPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "dev", Name: "web"},
		Spec:       corev1.PodSpec{NodeName: "node-1", ImagePullSecrets: []corev1.LocalObjectReference{{Name: "pull"}}},
	})
	before := node.New([]*node.Object{pod})
	after := before.With([]*node.Object{pod}, nil)

	a, err := attributes.Parse("GET", "/api/v1/namespaces/dev/secrets/pull")
	if err != nil {
		log.Fatal(err)
	}
	a.User = attributes.User{Name: "system:node:node-1", Groups: []string{"system:nodes"}}
	for _, authorizer := range []*node.Authorizer{before, after} {
		decision, err := authorizer.Authorize(context.Background(), &a)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(decision.Verdict, decision.Source.Object+decision.Reason)
	}
	// Output:
	// Allow Pod dev/web
	// NoOpinion no relationship found between node 'node-1' and this object
}
