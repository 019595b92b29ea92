package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
)

// anonymous is the caller who sends no token.
const anonymous = "anonymous"

// request is sent with the token demo-CALLER-token; see tokens.csv.
type request struct {
	caller, method, target string
}

func (r request) authorization() string { return "Bearer demo-" + r.caller + "-token" }

// outcome is the part of an answer that the demo holds the server to.
type outcome struct {
	Allowed bool   `json:"allowed"`
	Status  int    `json:"status"`
	Engine  string `json:"engine"`
}

func allowedBy(engine string) outcome {
	return outcome{Allowed: true, Status: http.StatusOK, Engine: engine}
}

func refusedWith(status int) outcome {
	return outcome{Status: status}
}

func (o outcome) String() string {
	verdict := "refused"
	if o.Allowed {
		verdict = "allowed"
	}
	if o.Engine != "" {
		verdict += " by " + o.Engine
	}
	return fmt.Sprintf("%d %s", o.Status, verdict)
}

// answer is what `kube-extauthz check -o json` prints.
type answer struct {
	outcome
	ID string `json:"id"`
	// backendSaw is the user that reached the backend, if Envoy is there to forward the request.
	backendSaw string
}

// check sends one Check to the server. A refusal is an answer, not an error.
func (s *server) check(ctx context.Context, r request) (answer, error) {
	args := []string{"check", r.method, r.target, "--addr", s.grpcAddr(), "-o", "json"}
	if r.caller != anonymous {
		args = append(args, "-H", "authorization: "+r.authorization())
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	var exit *exec.ExitError
	refused := errors.As(err, &exit) && exit.ExitCode() == 1
	if err != nil && !refused {
		return answer{}, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}

	var got answer
	if err := json.Unmarshal(stdout, &got); err != nil {
		return answer{}, fmt.Errorf("%s printed %q: %w", cmd, stdout, err)
	}
	if got.Allowed == refused {
		return answer{}, fmt.Errorf("%s: the exit code contradicts %q", cmd, got.outcome)
	}
	return got, nil
}
