package decide

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/kube/cause"
)

func TestARefusalOnAnOpenAIRouteHasThatAPIsShape(t *testing.T) {
	why := errors.New(`the "cause"`)
	for _, row := range []struct {
		refuse              func(*Answer)
		status              int
		message, kind, code string
	}{
		{func(a *Answer) { Refuse(a, cause.Malformed, why) }, 400, why.Error(), "invalid_request_error", "invalid_request"},
		{func(a *Answer) { Refuse(a, cause.Unauthenticated, why) }, 401, "Unauthorized", "authentication_error", "invalid_api_key"},
		{func(a *Answer) { Refuse(a, cause.NoRoute, why) }, 403, "forbidden: " + why.Error(), "permission_error", "permission_denied"},
		{func(a *Answer) { RefuseAsTooLarge(a, why) }, 413, why.Error(), "invalid_request_error", "request_too_large"},
		{func(a *Answer) { Refuse(a, cause.Unavailable, why) }, 503, "authorization is unavailable", "server_error", "authorization_unavailable"},
	} {
		a := &Answer{ID: "5f0c", Plan: Plan{OpenAIErrors: true}}
		row.refuse(a)
		_, body := a.Refusal()
		var got struct {
			Error struct {
				Message, Type, Code string
				Param               json.RawMessage
				ID                  string `json:"decision_id"`
			}
		}
		err := json.Unmarshal(body, &got)
		if e := got.Error; err != nil || ClientStatus(a) != row.status || e.Message != row.message+" (decision 5f0c)" ||
			e.Type != row.kind || e.Code != row.code || string(e.Param) != "null" || e.ID != a.ID {
			t.Errorf("want %d, and got %d %s: %v", row.status, ClientStatus(a), body, err)
		}
	}
}
