package decisionlog

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

// envelope is a record in which a log service has wrapped a line, as an object or as a string.
type envelope struct {
	CloudWatch   jsontext.Value `json:"message"`
	LogsInsights jsontext.Value `json:"@message"`
	Azure        struct {
		Log jsontext.Value `json:"log"`
	} `json:"properties"`
	Elastic struct {
		Audit jsontext.Value `json:"audit"`
	} `json:"kubernetes"`
	ElasticHit jsontext.Value `json:"_source"`
	Google     jsontext.Value `json:"protoPayload"`
}

var errGoogle = errors.New("this is an entry of Google Cloud's audit log. GKE leaves out the request's URI and the user's groups, " +
	"so the request cannot be decided again")

// leadingTime is what CloudWatch's export to S3, and kubectl logs --timestamps, put before each line.
var leadingTime = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)\s*`)

// unwrap takes off one wrapping. It returns nil if there is none.
func unwrap(text []byte) ([]byte, error) {
	if prefix := leadingTime.Find(text); prefix != nil {
		return text[len(prefix):], nil
	}
	var quoted string
	if bytes.HasPrefix(text, []byte(`"{`)) && unmarshal(text, &quoted) == nil {
		return []byte(quoted), nil
	}
	var e envelope
	if unmarshal(text, &e) == nil && e.Google != nil {
		return nil, errGoogle
	}
	for _, inner := range []jsontext.Value{e.Elastic.Audit, e.ElasticHit, e.Azure.Log, e.CloudWatch, e.LogsInsights} {
		// Other components' messages are plain text.
		if bytes.HasPrefix(bytes.TrimPrefix(inner, []byte(`"`)), []byte("{")) {
			return inner, nil
		}
	}
	return nil, nil
}
