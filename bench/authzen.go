package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

const projectCount = 200

// authzen asks about three buttons on each of 200 projects, beside the medium policy. Both ways
// have one caller, one kept connection and bodies that are ready, and are timed until the last answer is read.
func (b *bench) authzen() error {
	var policy []byte
	var reviews [][]byte
	var evaluations []string
	for i := range projectCount {
		policy = fmt.Appendf(policy, "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: ann, namespace: project-%d},"+
			" roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: User, name: ann}]}\n", i, []string{"view", "edit"}[i%2])
		for _, verb := range []string{"get", "update", "delete"} {
			reviews = append(reviews, fmt.Appendf(nil, `{"spec":{"user":"ann","groups":["system:authenticated"],`+
				`"resourceAttributes":{"verb":%q,"resource":"services","name":"web","namespace":"project-%d"}}}`, verb, i))
			evaluations = append(evaluations, fmt.Sprintf(`{"action":{"name":%q},"resource":{"type":"services","id":"web","properties":{"namespace":"project-%d"}}}`, verb, i))
		}
	}
	batch := []byte(`{"subject":{"type":"user","id":"ann"},"evaluations":[` + strings.Join(evaluations, ",") + `]}`)
	file := b.dir + "/projects.yaml"
	if err := os.WriteFile(file, policy, 0o644); err != nil {
		return err
	}
	p, err := onLoopback(func(address string) (*process, error) {
		return b.startOursWith(append(trustHeaders(), "--policy", file), "--review-addr", address, medium)
	})
	if err != nil {
		return err
	}
	defer p.stop()

	var oneByOne, atOnce []float64
	for round := range 1 + 4*b.pairs {
		// Several, so that they pay for their garbage as the reviews do.
		const batches = 5
		slow, reviewed, err1 := timePosts("http://"+p.address+"/apis/authorization.k8s.io/v1/subjectaccessreviews", reviews)
		fast, evaluated, err2 := timePosts("http://"+p.address+"/access/v1/evaluations", slices.Repeat([][]byte{batch}, batches))
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		if err := sameAnswers(reviewed, evaluated[0]); err != nil {
			return err
		}
		if round > 0 { // The first opens the connection.
			oneByOne, atOnce = append(oneByOne, slow), append(atOnce, fast/batches)
		}
	}
	b.row("Time of 600 SubjectAccessReviews, against 600 evaluations in one call", "%s: %.0f and %.1f ms", spread(ratios(oneByOne, atOnce)), median(oneByOne), median(atOnce))
	return nil
}

func timePosts(url string, bodies [][]byte) (milliseconds float64, answers [][]byte, err error) {
	began := time.Now()
	for _, body := range bodies {
		request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return 0, nil, err
		}
		request.Header = http.Header{"Content-Type": {"application/json"}, "X-Remote-User": {"app"}, "X-Remote-Group": {"system:masters"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, nil, err
		}
		answer, err := io.ReadAll(response.Body)
		if err = errors.Join(err, response.Body.Close()); err != nil || response.StatusCode > http.StatusCreated {
			return 0, nil, errors.Join(err, fmt.Errorf("%s: %s", response.Status, answer))
		}
		answers = append(answers, answer)
	}
	return time.Since(began).Seconds() * 1000, answers, nil
}

func sameAnswers(reviews [][]byte, batch []byte) error {
	var evaluated struct{ Evaluations []struct{ Decision bool } }
	if err := json.Unmarshal(batch, &evaluated); err != nil || len(evaluated.Evaluations) != len(reviews) {
		return fmt.Errorf("the batch's answer is %.200s", batch)
	}
	allowed := 0
	for i, text := range reviews {
		var review struct{ Status struct{ Allowed bool } }
		if err := json.Unmarshal(text, &review); err != nil || review.Status.Allowed != evaluated.Evaluations[i].Decision {
			return fmt.Errorf("evaluation %d differs from the review %s", i, text)
		}
		if review.Status.Allowed {
			allowed++
		}
	}
	// Half the projects have one button, and half have three.
	if allowed != 2*projectCount {
		return fmt.Errorf("%d are allowed", allowed)
	}
	return nil
}

// signedIdentity compares the same checks with and without a token for the backend.
func (b *bench) signedIdentity() error {
	file := b.dir + "/identity.key"
	if err := os.WriteFile(file, []byte(testkit.NewSigningKey("", "ES256").PrivatePEM()), 0o600); err != nil {
		return err
	}
	signing := append(trustHeaders(), "--identity-token-key", file, "--identity-token-issuer=https://authz.example.com")
	without, with := b.warmed(trustHeaders()), b.warmed(signing)
	for range b.pairs {
		if err := b.sideBySide(without, with, medium); err != nil {
			return err
		}
	}
	b.row("CPU per check with a signed identity for a returning caller, against one without", "%s", spread(ratios(with.cpu, without.cpu)))
	return nil
}

// warmed is a server that has seen each of the load's callers before it is measured.
func (b *bench) warmed(identity []string) *contender {
	// The load repeats after this many.
	const requests = 20_000
	return &contender{start: func(bindings int) (*process, error) {
		p, err := onLoopback(func(address string) (*process, error) {
			return b.startOursWith(identity, "--grpc-addr", address, bindings)
		})
		var seen loadResult
		for length := time.Second; err == nil && seen.Checks < requests; length *= 2 {
			if seen, err = b.load(p, bindings, "-d", length.String()); err != nil {
				p.stop()
			}
		}
		return p, err
	}}
}
