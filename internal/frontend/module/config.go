package module

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sigsjson "sigs.k8s.io/json"
)

const (
	defaultTimeout   = 2 * time.Second
	defaultBodyBytes = 1 << 20
	// mostBodyBytes lets several of the largest bodies be held at once.
	mostBodyBytes = 32 << 20
)

// Config is a filter's configuration. Its keys beside the flags stand for settings of Envoy's ext_authz filter.
type Config struct {
	Flags []string
	// Timeout is how long a request may wait for another server.
	Timeout      time.Duration
	MaxBodyBytes int
	// MethodInBody has each body read that could override the request's method.
	MethodInBody bool
}

// ParseConfig takes the JSON that Envoy makes of filter_config.
func ParseConfig(text []byte) (Config, error) {
	written := struct {
		Flags        []string          `json:"flags"`
		Timeout      metav1.Duration   `json:"timeout"`
		MaxBodyBytes resource.Quantity `json:"maxBodyBytes"`
		MethodInBody bool              `json:"methodInBody"`
	}{Timeout: metav1.Duration{Duration: defaultTimeout}, MaxBodyBytes: *resource.NewQuantity(defaultBodyBytes, resource.BinarySI)}
	err := readStrictly(text, &written)
	bodyBytes, isWhole := written.MaxBodyBytes.AsInt64()
	switch {
	case err != nil:
	case written.Flags == nil:
		err = errors.New("it has no flags")
	case written.Timeout.Duration <= 0:
		err = errors.New("timeout must be above zero")
	case !isWhole || bodyBytes < 1 || bodyBytes > mostBodyBytes:
		err = fmt.Errorf("maxBodyBytes must be from 1 to %dMi", mostBodyBytes>>20)
	default:
		return Config{written.Flags, written.Timeout.Duration, int(bodyBytes), written.MethodInBody}, nil
	}
	return Config{}, fmt.Errorf("filter_config: %w: write a google.protobuf.Struct such as "+
		"{flags: [--policy=/etc/kube-extauthz/policy], timeout: 2s, maxBodyBytes: 1Mi, methodInBody: false}", err)
}

// RouteConfig is the filter's configuration for one of Envoy's routes or virtual hosts.
type RouteConfig struct {
	// Context stands for ext_authz's context extensions.
	Context map[string]string `json:"context"`
}

// ParseRouteConfig is ParseConfig for a route.
func ParseRouteConfig(text []byte) (*RouteConfig, error) {
	var config RouteConfig
	if err := readStrictly(text, &config); err != nil {
		return nil, fmt.Errorf("a route's filter_config: %w: write a google.protobuf.Struct such as {context: {tenant: north}}", err)
	}
	return &config, nil
}

func readStrictly[T any](text []byte, into *T) error {
	faults, err := sigsjson.UnmarshalStrict(text, into)
	return errors.Join(append(faults, err)...)
}
