// Package fill makes random values of the types that the logs hold.
package fill

import (
	"errors"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"time"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Fields gives random values to one in so many fields, by reflection, so one that is added later is tried too.
func Fields(random *rand.Rand, v reflect.Value, odds int) {
	if kind := v.Kind(); kind != reflect.Struct && random.IntN(odds) > 0 {
		return
	}
	switch field := v.Addr().Interface().(type) {
	case *netip.Addr:
		*field, _ = netip.ParseAddr([]string{"", "10.1.2.3", "2001:db8::1"}[random.IntN(3)])
		return
	case *time.Time:
		if random.IntN(2) == 0 {
			*field = time.Unix(random.Int64N(1<<32), random.Int64N(1e9)>>random.IntN(32)).In(time.FixedZone("", 3600))
		}
		return
	case *error:
		*field = errors.New("failed")
		return
	case *attributes.Headers:
		*field = attributes.Headers{{Name: "x-request-id"}, {Name: "user-agent"}}
		Fields(random, v.Index(random.IntN(2)).Field(1), 1)
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag != `json:"-"` {
				Fields(random, v.Field(i), odds)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		Fields(random, v.Elem(), 2)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		Fields(random, v.Index(0), 1)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("k"), reflect.Zero(v.Type().Elem()))
	case reflect.Interface:
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt([]int64{1, 200, 403}[random.IntN(3)])
	case reflect.Uint8:
		v.SetUint(1)
	default:
		texts := []string{"a", "b c", `"q" \`, "d", "e", "f", "g", "h", "<&>", "é\u202e", "\n\x7f\xff", strings.Repeat("x", 4090+random.IntN(12))}
		v.SetString(texts[random.IntN(len(texts))])
	}
}
