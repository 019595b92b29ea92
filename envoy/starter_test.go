package envoy_test

import "testing"

func TestTheStartersBootstrapHasNoFaults(t *testing.T) {
	for _, fault := range faults(compose, read(t, "../internal/tools/starter/files/envoy/envoy.yaml")) {
		t.Error(fault)
	}
}
