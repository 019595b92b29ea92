package frontend

import (
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

func TestWhenABodyIsWhole(t *testing.T) {
	for _, c := range []struct {
		body, length, partial string
		alone, ifNeverCut     bool
	}{
		{"abc", "3", "false", true, true},
		{"abc", "3", "", true, true},
		{"abc", "4", "false", false, false},
		{"abc", "3", "true", false, false},
		{"abc", "", "false", false, true},
		{"abc", "", "", false, true},
		{"abc", "", "true", false, false},
		{"abc", "", "false,true", false, false},
		{"", "0", "", true, true},
		{"", "3", "", false, false},
		{"", "", "false", true, true},
		{"", "", "", false, false},
	} {
		request := attributes.Request{Body: c.body}
		for name, value := range map[string]string{"content-length": c.length, partialBodyHeader: c.partial} {
			if value != "" {
				request.Headers = append(request.Headers, attributes.Header{Name: name, Value: value})
			}
		}
		if alone, ifNeverCut := HasWholeBody(&request, false), HasWholeBody(&request, true); alone != c.alone || ifNeverCut != c.ifNeverCut {
			t.Errorf("%+v: got %t and %t", c, alone, ifNeverCut)
		}
	}
}
