package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
)

const projectType = "projects.example.com"

// decisionPoint asks about one user. That user's token is all the credential that it needs.
type decisionPoint struct{ url, token string }

type request struct {
	Subject     subject   `json:"subject,omitzero"`
	Action      action    `json:"action,omitzero"`
	Resource    resource  `json:"resource,omitzero"`
	Evaluations []request `json:"evaluations,omitempty"`
}

type subject struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

type action struct {
	Name string `json:"name"`
}

type resource struct {
	Type       string     `json:"type"`
	ID         string     `json:"id,omitempty"`
	Properties properties `json:"properties,omitzero"`
}

type properties struct {
	Namespace string `json:"namespace"`
}

// covers reads a search's result: "*" is every name, and no namespace is every namespace.
func (r resource) covers(p project) bool {
	return (r.ID == "*" || r.ID == p.Name) && (r.Properties.Namespace == "" || r.Properties.Namespace == p.Tenant)
}

type response struct {
	Evaluations []struct{ Decision bool }
	Results     []resource
	Context     struct{ Incomplete bool }
	Page        struct {
		NextToken string `json:"next_token"`
	}
}

func (d decisionPoint) search(verb string) (found []resource, complete bool, err error) {
	answer, err := d.post("search/resource", request{Action: action{verb}, Resource: resource{Type: projectType}})
	return answer.Results, !answer.Context.Incomplete && answer.Page.NextToken == "", err
}

type permission struct {
	project
	verb string
}

// evaluate takes up to 1,000 permissions, so a longer list of projects needs pages of its own.
func (d decisionPoint) evaluate(projects []project, verbs []string) (map[permission]bool, error) {
	var batch request
	var asked []permission
	for _, p := range projects {
		for _, verb := range verbs {
			asked = append(asked, permission{p, verb})
			batch.Evaluations = append(batch.Evaluations, request{Action: action{verb}, Resource: resource{projectType, p.Name, properties{p.Tenant}}})
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	answer, err := d.post("evaluations", batch)
	allowed := map[permission]bool{}
	for i, evaluation := range answer.Evaluations {
		allowed[asked[i]] = evaluation.Decision
	}
	return allowed, err
}

func (d decisionPoint) post(path string, asked request) (answer response, err error) {
	asked.Subject = subject{"identity", d.token}
	body, err := json.Marshal(asked)
	if err != nil {
		return answer, err
	}
	err = fetch(http.MethodPost, d.url+"/access/v1/"+path, body, &answer)
	return answer, err
}

// fetch sends and receives JSON.
func fetch[T any](method, url string, body []byte, into *T) error {
	call, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	call.Header.Set("Content-Type", "application/json")
	reply, err := client.Do(call)
	if err != nil {
		return err
	}
	defer reply.Body.Close() //nolint:errcheck // It is only read.
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, reply.Status)
	}
	return json.NewDecoder(reply.Body).Decode(into)
}
