package decisionlog

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
)

// fill gives random values to one in so many fields, by reflection, so one that is added later is tried too.
func fill(random *rand.Rand, v reflect.Value, odds int) {
	if kind := v.Kind(); kind != reflect.Struct && random.IntN(odds) > 0 {
		return
	}
	if address, ok := v.Addr().Interface().(*netip.Addr); ok {
		*address, _ = netip.ParseAddr([]string{"", "10.1.2.3", "2001:db8::1"}[random.IntN(3)])
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).Tag != `json:"-"` {
				fill(random, v.Field(i), odds)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(random, v.Elem(), 2)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(random, v.Index(0), 1)
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string][]string{"k": {"v"}}))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(403)
	default:
		texts := []string{"a", "b c", `"q" \`, "d", "e", "f", "g", "h", "<&>", "é\u202e", "\n\x7f\xff", strings.Repeat("x", 4090+random.IntN(12))}
		v.SetString(texts[random.IntN(len(texts))])
	}
}

func TestThePlainWriterAgreesWithEncodingJSON(t *testing.T) {
	random, plain := rand.New(rand.NewPCG(1, 2)), 0
	for range 40_000 {
		var line Line
		fill(random, reflect.ValueOf(&line).Elem(), 8)
		if got, ok := line.appendPlain(nil); ok {
			plain++
			var want bytes.Buffer
			if err := line.encode(&want); err != nil || want.String() != string(got) {
				t.Fatalf("%v\n got %s\nwant %s", err, got, &want)
			}
		}
	}
	if plain < 200 {
		t.Errorf("only %d lines were plain", plain)
	}
}
