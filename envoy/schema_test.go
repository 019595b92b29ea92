package envoy_test

import (
	"fmt"
	"strings"

	bootstrapv3 "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"sigs.k8s.io/yaml"

	// An "@type" parses only if its package is linked in.
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
)

// node is one message of a bootstrap and the place where it was found.
type node struct {
	path    string
	message proto.Message
}

// config is a parsed bootstrap and the faults found in it so far.
type config struct {
	bootstrap *bootstrapv3.Bootstrap
	nodes     []node // every message, including those packed in an Any
	faults    []string
}

func parse(text string) (*config, error) {
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return nil, err
	}
	c := &config{bootstrap: &bootstrapv3.Bootstrap{}}
	if err := protojson.Unmarshal(data, c.bootstrap); err != nil {
		return nil, err
	}
	err = protorange.Range(c.bootstrap.ProtoReflect(), func(values protopath.Values) error {
		if message, ok := values.Index(-1).Value.Interface().(protoreflect.Message); ok {
			c.nodes = append(c.nodes, node{values.Path.String(), message.Interface()})
		}
		return nil
	})
	return c, err
}

// require records a fault unless ok.
func (c *config) require(ok bool, format string, args ...any) {
	if !ok {
		c.faults = append(c.faults, fmt.Sprintf(format, args...))
	}
}

// all returns every message of type M, however deeply it is packed.
func all[M proto.Message](c *config) []M {
	var found []M
	for _, n := range c.nodes {
		if message, ok := n.message.(M); ok {
			found = append(found, message)
		}
	}
	return found
}

// checkSchema validates each message, because ValidateAll stops at an Any.
func checkSchema(c *config) {
	for _, n := range c.nodes {
		if message, ok := n.message.(interface{ ValidateAll() error }); ok {
			err := message.ValidateAll()
			c.require(err == nil, "%s: %v", n.path, err)
		}
	}
}

// checkTypeURLs covers protojson's leniency: it ignores the prefix and accepts {}.
func checkTypeURLs(c *config) {
	for _, n := range c.nodes {
		packed, ok := n.message.(*anypb.Any)
		if !ok {
			continue
		}
		url := packed.GetTypeUrl()
		if url == "" {
			c.require(false, "%s: empty typed config", n.path)
			continue
		}
		known := strings.HasPrefix(url, "type.googleapis.com/envoy.") || url == "type.googleapis.com/google.protobuf.Struct"
		c.require(known, "%s: wrong type URL prefix in %q", n.path, url)
	}
}

func checkDeprecations(c *config) {
	for _, n := range c.nodes {
		n.message.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
			options, _ := field.Options().(*descriptorpb.FieldOptions)
			c.require(!options.GetDeprecated(), "%s: deprecated field %s", n.path, field.Name())
			if field.Enum() == nil || field.IsList() {
				return true
			}
			if choice := field.Enum().Values().ByNumber(value.Enum()); choice != nil {
				options, _ := choice.Options().(*descriptorpb.EnumValueOptions)
				c.require(!options.GetDeprecated(), "%s: deprecated value %s", n.path, choice.Name())
			}
			return true
		})
	}
}
