package telemetry

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/testkit/fill"
)

func TestThePlainWriterAgreesWithEncodingJSON(t *testing.T) {
	random, plain := rand.New(rand.NewPCG(1, 2)), 0
	for range 40_000 {
		var answer decide.Answer
		fill.Fields(random, reflect.ValueOf(&answer).Elem(), 8)
		answer.Request.Target += []string{"", "?token=x"}[random.IntN(2)]
		if got, ok := appendPlain(nil, &answer); ok {
			plain++
			var want bytes.Buffer
			if err := lineOf(&answer).Write(&want); err != nil || want.String() != string(got) {
				t.Fatalf("%v\n got %s\nwant %s", err, got, &want)
			}
		}
	}
	if plain < 2000 {
		t.Errorf("only %d lines were plain", plain)
	}
}
