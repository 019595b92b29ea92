package authzen

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
)

// answerBytes is about what one evaluation holds until the call is logged.
const answerBytes = 2 << 10

var (
	errBatchTooLarge = fmt.Errorf("with their defaults filled in, the actions and resources are longer than %d MiB", maxBatchBytes>>20)
	errSubjectType   = errors.New("subject.type must be " + userType + " or " + identityType)
)

type decision struct {
	Decision bool `json:"decision"`
	// Context is nil for an allow, and for a refusal that has no other reason than that nothing allows it.
	Context *refusalContext `json:"context,omitzero"`
}

type refusalContext struct {
	// ID is the decision's, for explain.
	ID     string   `json:"id"`
	Reason string   `json:"reason,omitempty"`
	Error  *failure `json:"error,omitzero"`
}

type failure struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

type decisions struct {
	Evaluations []decision `json:"evaluations"`
}

func (c *call) evaluation(r *request) *decide.Answer {
	if _, err := r.query(nothingSought); err != nil {
		return c.reject(err)
	}
	one, refusal := c.evaluate([]evaluation{r.evaluation}, func(bool) bool { return false })
	if refusal == nil {
		respond(c.out, &one[0])
	}
	return refusal
}

func (c *call) evaluations(r *request) *decide.Answer {
	var endsAt func(allowed bool) bool
	switch r.Options.Semantic {
	case "", "execute_all":
		endsAt = func(bool) bool { return false }
	case "deny_on_first_deny":
		endsAt = func(allowed bool) bool { return !allowed }
	case "permit_on_first_permit":
		endsAt = func(allowed bool) bool { return allowed }
	default:
		return c.reject(errors.New("options.evaluations_semantic must be execute_all, deny_on_first_deny or permit_on_first_permit"))
	}
	if len(r.Evaluations) == 0 {
		return c.evaluation(r)
	}
	bytes := 0
	for i := range r.Evaluations {
		r.Evaluations[i] = r.Evaluations[i].orDefaults(&r.evaluation)
		if bytes += r.Evaluations[i].size(); bytes > maxBatchBytes {
			return c.reject(errBatchTooLarge)
		}
	}
	if err := c.held.Grow(bytes + answerBytes*len(r.Evaluations)); err != nil {
		return c.reject(err)
	}
	all, refusal := c.evaluate(r.Evaluations, endsAt)
	if refusal == nil {
		respond(c.out, &decisions{all})
	}
	return refusal
}

// evaluate decides nothing unless the caller may ask about every subject.
func (c *call) evaluate(list []evaluation, endsAt func(allowed bool) bool) (all []decision, refusal *decide.Answer) {
	subjects, refusal := c.subjects(list)
	if refusal != nil {
		return nil, refusal
	}

	var answers groups
	all = make([]decision, 0, len(list))
	for i, about := range subjects {
		var answer *decide.Answer
		query, err := list[i].query(nothingSought)
		if err = cmp.Or(err, about.fault); err != nil {
			answer = about.Malformed(err)
		} else {
			answer = about.Evaluate(c.ctx, &query)
		}
		answers.add(about.Subject, answer)
		if all = append(all, decisionOf(answer)); endsAt(answer.Allowed()) {
			break
		}
	}
	c.report(answers.lists)
	return all, nil
}

// subjects reads each one once. The default may be as long as the body, and stand for any of the evaluations.
func (c *call) subjects(list []evaluation) (all []subject, refusal *decide.Answer) {
	byEntity, byKey := map[*entity]subject{}, map[subjectKey]subject{}
	all = make([]subject, len(list))
	for i := range list {
		e := list[i].Subject
		if _, read := byEntity[e]; !read {
			key := e.key()
			if _, known := byKey[key]; !known {
				if byKey[key], refusal = c.subject(e); refusal != nil {
					return nil, refusal
				}
			}
			byEntity[e] = byKey[key]
		}
		all[i] = byEntity[e]
	}
	return all, nil
}

// report gives the caller the ID of the first answer.
func (c *call) report(groups [][]*decide.Answer) {
	c.core.ReportCall(c.ctx, groups)
	c.out.Header().Set(decide.IDHeader, groups[0][0].ID)
}

func decisionOf(a *decide.Answer) decision {
	if a.Allowed() {
		return decision{Decision: true}
	}
	switch reason := a.PublicReason(); {
	case a.Err != nil:
		return decision{Context: &refusalContext{ID: a.ID, Error: &failure{http.StatusServiceUnavailable, unavailable}}}
	case a.Status != http.StatusForbidden:
		return decision{Context: &refusalContext{ID: a.ID, Error: &failure{a.Status, reason}}}
	case reason != "":
		return decision{Context: &refusalContext{ID: a.ID, Reason: reason}}
	}
	return decision{}
}

// subject has a fault if it could not be read, and is then nobody.
type subject struct {
	*decide.Subject
	fault error
}

// subjectKey is equal for the same subject, so that a token is verified once, and a user is logged once.
type subjectKey struct{ kind, id, properties string }

func (e *entity) key() subjectKey {
	if e == nil {
		return subjectKey{}
	}
	key := subjectKey{kind: e.Type, id: e.ID}
	if e.Type == userType && len(e.Properties) > 0 {
		key.properties = fmt.Sprintf("%q", e.Properties)
	}
	return key
}

// subject takes a reviewer for anything but a token. A token's properties are not read.
func (c *call) subject(e *entity) (s subject, refusal *decide.Answer) {
	if e != nil && e.Type == identityType && e.ID != "" {
		s.Subject, refusal = c.inquiry.Bearer(e.ID)
		return s, refusal
	}
	if refusal = c.needReviewer(); refusal != nil {
		return s, refusal
	}
	var user attributes.User
	if s.fault = errSubjectType; e != nil && e.Type == userType {
		user, s.fault = e.user()
	}
	s.Subject = c.reviewer.About(user)
	return s, nil
}

// groups sorts answers by subject and status, in the order of the first of each.
type groups struct {
	lists     [][]*decide.Answer
	positions map[groupKey]int
}

type groupKey struct {
	subject *decide.Subject
	status  int
}

func (g *groups) add(about *decide.Subject, answer *decide.Answer) {
	key := groupKey{about, answer.Status}
	i, found := g.positions[key]
	if !found {
		if g.positions == nil {
			g.positions = map[groupKey]int{}
		}
		i, g.lists = len(g.lists), append(g.lists, nil)
		g.positions[key] = i
	}
	g.lists[i] = append(g.lists[i], answer)
}
