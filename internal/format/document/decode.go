package document

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"k8s.io/apimachinery/pkg/runtime"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Decode fills a Kubernetes API struct as the API server would: keys are
// case-sensitive, and unknown ones are ignored. It tells whether that worked.
func Decode[T any](v Value, into *T) bool {
	if v.refusesTagWithin() {
		return false
	}
	err := kubejson.Unmarshal(v.appendJSON(nil), into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		v.descend(mismatch.Field).Errorf("%s: expected %s, found %s", mismatch.Field, mismatch.Type.Kind(), mismatch.Value)
	} else if err != nil {
		v.Errorf("%v", err)
	}
	return err == nil
}

// CheckKeys warns of the keys that Decode would ignore.
func CheckKeys[T any](v Value, into *problem.List) {
	var object map[string]any
	if kubejson.Unmarshal(v.appendJSON(nil), &object) != nil {
		return // Decode reports that.
	}
	unknown, ok := runtime.AsStrictDecodingError(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object, new(T), true))
	if !ok {
		return
	}
	for _, key := range unknown.Errors() {
		into.Warnf(v.Position(), "%v is ignored", key)
	}
}

// IsBoolToKubernetes finds a word such as "no", which is text to us and false in YAML 1.1.
func (v Value) IsBoolToKubernetes() bool {
	written := string(v.appendJSON(nil))
	return written == "true" || written == "false"
}

// descend follows a dotted path as far as it leads through mappings.
func (v Value) descend(path string) Value {
	for name := range strings.SplitSeq(path, ".") {
		if next := v.Quietly().Fields().Get(name); next.Written() {
			v.node = next.node
		}
	}
	return v
}

func (v Value) appendJSON(out []byte) []byte {
	switch v.node.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i, field := range v.Fields().All {
			if i > 0 {
				out = append(out, ',')
			}
			out = field.Value.appendJSON(append(appendString(out, field.Name), ':'))
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, item := range v.Items() {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out)
		}
		return append(out, ']')
	}
	return v.appendJSONScalar(out)
}

func (v Value) appendJSONScalar(out []byte) []byte {
	text := v.node.Value
	switch v.node.ShortTag() {
	case nullTag:
		return append(out, "null"...)
	case intTag, floatTag:
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			return strconv.AppendInt(out, n, 10)
		}
		if json.Valid([]byte(text)) {
			return append(out, text...)
		}
	default:
		// kubectl reads YAML 1.1, which has more words for true and false.
		if v.node.Style == 0 {
			switch strings.ToLower(text) {
			case "true", "yes", "on", "y":
				return append(out, "true"...)
			case "false", "no", "off", "n":
				return append(out, "false"...)
			}
		}
	}
	return appendString(out, text)
}

func appendString(out []byte, text string) []byte {
	encoded, _ := json.Marshal(text) // A string always marshals.
	return append(out, encoded...)
}
