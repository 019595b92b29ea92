package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// AddCapturedChecks seeds a fuzz test with the encoded checks that were captured from Envoy.
// root is the way to the top of the repository.
func AddCapturedChecks(f *testing.F, root string) {
	var samples [][]byte
	for _, path := range Must(filepath.Glob(root + "/test/acceptance/testdata/envoy-requests/*.json")) {
		request := new(authv3.CheckRequest)
		Check(f, protojson.Unmarshal(Must(os.ReadFile(path)), request))
		samples = append(samples, Must(proto.Marshal(request)))
	}
	if len(samples) == 0 {
		f.Fatal("no captured checks")
	}
	for i, sample := range samples {
		f.Add(sample)
		// Two messages in a row are one, with merged fields and repeated map keys.
		f.Add(slices.Concat(sample, samples[(i+1)%len(samples)], []byte{0x78, 1, 0x7b, 0x7c, 0x08, 1}))
	}
}
