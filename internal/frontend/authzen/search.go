package authzen

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

type searchResponse struct {
	Page struct {
		NextToken string `json:"next_token"`
		Count     int    `json:"count"`
	} `json:"page"`
	Context struct {
		Incomplete bool     `json:"incomplete"`
		Reasons    []string `json:"reasons"`
	} `json:"context,omitzero"`
	Results []result `json:"results"`
}

// result is a subject, a resource or an action.
type result struct {
	Type       string `json:"type,omitempty"`
	ID         string `json:"id,omitempty"`
	Name       string `json:"name,omitempty"`
	Properties struct {
		Namespace string `json:"namespace"`
	} `json:"properties,omitzero"`
}

func (c *call) search(r *request, open sought) *decide.Answer {
	query, err := r.query(open)
	if err != nil {
		return c.reject(err)
	}
	if open == subjectSought {
		r.Subject = &entity{Type: r.Subject.Type}
	}
	about, refusal := c.subject(r.Subject)
	if refusal != nil {
		return refusal
	}
	isUnknownType := errors.Is(about.fault, errSubjectType)
	if about.fault != nil && !isUnknownType {
		return c.reject(about.fault)
	}
	// Either would be read as every namespace in a result, so it must hold in each.
	anywhere := open == resourceSought && (query.Check.Namespace == "" || query.Check.Namespace == allObjects)
	if anywhere {
		query.Check.Namespace = ""
	}
	position := cursor{Search: r.digest(open, about.Name(), &query, anywhere), Limit: min(cmp.Or(r.Page.Limit, maxPage), maxPage)}
	if err := position.resume(r.Page.Token, r.Page.Limit > 0); err != nil {
		return c.reject(err)
	}

	var found decide.Found
	switch page := (decide.Page{After: position.After, Limit: int(position.Limit)}); {
	case isUnknownType:
		found = c.reviewer.SearchNothing(c.ctx, open.review(), query)
	case open == subjectSought:
		found = c.reviewer.SearchUsers(c.ctx, query, page)
	case open == resourceSought:
		found = about.SearchResources(c.ctx, query, anywhere, page)
	default:
		found = about.SearchActions(c.ctx, query, page)
	}
	if !found.Answer.Allowed() {
		return found.Answer
	}
	c.report([][]*decide.Answer{{found.Answer}})
	respond(c.out, r.responseTo(open, &found, position))
	return nil
}

func (open sought) review() string {
	switch open {
	case subjectSought:
		return decisionlog.AuthZENSubjectSearch
	case resourceSought:
		return decisionlog.AuthZENResourceSearch
	}
	return decisionlog.AuthZENActionSearch
}

func (r *request) responseTo(open sought, found *decide.Found, position cursor) *searchResponse {
	response := &searchResponse{Results: make([]result, len(found.Results))}
	for i, lead := range found.Results {
		switch item := &response.Results[i]; open {
		case subjectSought:
			item.Type, item.ID = userType, lead.Name
		case resourceSought:
			item.Type, item.ID, item.Properties.Namespace = r.Resource.Type, cmp.Or(lead.Name, allObjects), lead.Namespace
		default:
			item.Name = lead.Name
		}
	}
	response.Context.Incomplete, response.Context.Reasons = found.Gaps != 0, found.Gaps.Names()
	if response.Page.Count = len(found.Results); found.More {
		position.After = &found.Results[len(found.Results)-1]
		response.Page.NextToken = position.token()
	}
	return response
}

// cursor is what a page's token holds. It has only what the caller sent or was sent, and each
// page is authorized and searched anew. So it needs no secret, and any replica takes it.
type cursor struct {
	Search [8]byte
	Limit  uint32
	After  *decide.Lead
}

// digest takes a token's user in place of the token, which an application may have a newer one of by the next page.
func (r *request) digest(open sought, user string, query *decide.Query, anywhere bool) [8]byte {
	key, a := r.Subject.key(), &query.Check
	texts := []string{key.kind, user, key.properties, r.Resource.Type, a.Verb, a.Namespace, a.Name, a.Path, query.Host}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %t %q %q", open, anywhere, texts, a.Properties))
	return [8]byte(sum[:])
}

func (c *cursor) token() string {
	text, _ := json.Marshal(c) //nolint:errcheck // The policy's names are UTF-8.
	return base64.RawURLEncoding.EncodeToString(text)
}

// resume moves to where the token says, if there is one. A request may leave its limit out after the first page.
func (c *cursor) resume(token string, hasLimit bool) error {
	if token == "" {
		return nil
	}
	var earlier cursor
	text, err := base64.RawURLEncoding.DecodeString(token)
	switch {
	case err != nil || json.Unmarshal(text, &earlier) != nil || earlier.After == nil || earlier.Limit == 0 || earlier.Limit > maxPage:
		return errors.New("page.token is not the next_token of a search")
	case earlier.Search != c.Search || hasLimit && earlier.Limit != c.Limit:
		return errors.New("page.token is of another search: only the token may change from page to page")
	}
	*c = earlier
	return nil
}
