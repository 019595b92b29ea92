package telemetry

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

const (
	// lineBudget is where a line stops taking values whole, and lists stop growing.
	lineBudget = 64 << 10
	// minValueBytes is what each value keeps after that, so that the line still says who decided.
	minValueBytes = 256
	// maxEscapeGrowth is how many bytes of JSON one of text can become.
	maxEscapeGrowth = len(`\u0000`)
)

// jsonText is a line of JSON under construction. It is cheaper than a logging library,
// as each key comes ready to append, with its quotes, colon and any comma.
type jsonText struct {
	bytes []byte
	// cut tells that something did not fit in the budget.
	cut bool
}

func (j jsonText) raw(literal string) jsonText {
	j.bytes = append(j.bytes, literal...)
	return j
}

func (j jsonText) text(key, value string) jsonText {
	j = j.raw(key)
	start := len(j.bytes)
	room := max(lineBudget-start, minValueBytes)
	if len(value) <= room {
		if j.bytes = quote.AppendReadableJSON(j.bytes, value); len(j.bytes)-start <= room+len(`""`) {
			return j
		}
	}
	return jsonText{quote.AppendReadableJSON(j.bytes[:start], quote.Cut(value, room/maxEscapeGrowth)), true}
}

// each appends the members of a list or an object that fit, each with its comma.
func (j jsonText) each(count int, member func(j jsonText, i int) jsonText) jsonText {
	for i := range count {
		if len(j.bytes) >= lineBudget {
			return jsonText{j.bytes, true}
		}
		j = member(j, i).raw(",")
	}
	return j
}

func (j jsonText) optional(key, value string) jsonText {
	if value == "" {
		return j
	}
	return j.text(key, value)
}

func (j jsonText) number(key string, value int) jsonText {
	j.bytes = strconv.AppendInt(append(j.bytes, key...), int64(value), 10)
	return j
}

func (j jsonText) list(key string, values []string) jsonText {
	return j.raw(key).raw("[").each(len(values), func(j jsonText, i int) jsonText { return j.text("", values[i]) }).end("]")
}

// lists leaves out an empty map.
func (j jsonText) lists(key string, lists map[string][]string) jsonText {
	if len(lists) == 0 {
		return j
	}
	names := slices.Sorted(maps.Keys(lists))
	return j.raw(key).raw("{").each(len(names), func(j jsonText, i int) jsonText { return j.text("", names[i]).list(":", lists[names[i]]) }).end("}")
}

// end closes a list or an object whose members each end in a comma.
func (j jsonText) end(bracket string) jsonText {
	if last := len(j.bytes) - 1; j.bytes[last] == ',' {
		j.bytes = j.bytes[:last]
	}
	return j.raw(bracket)
}

// time has six decimals. The standard library is quick only for RFC 3339 as it stands.
func (j jsonText) time(t time.Time) jsonText {
	text := t.UTC().AppendFormat(append(j.bytes, '"'), time.RFC3339)
	zone := len(text) - len("Z")
	j.bytes = strconv.AppendInt(text[:zone], int64(1e6+t.Nanosecond()/1e3), 10)
	j.bytes[zone] = '.' // In place of the 1 that kept the leading zeros.
	return j.raw(`Z"`)
}
