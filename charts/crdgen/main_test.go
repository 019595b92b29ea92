package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheCommittedCRDsAreCurrent(t *testing.T) {
	const repository = "../.."
	for _, k := range kinds() {
		want, err := k.manifest(repository)
		if err != nil {
			t.Fatalf("%s: %v", k.name, err)
		}
		if got, err := os.ReadFile(k.path(repository)); err != nil || !bytes.Equal(got, want) {
			t.Errorf(`the CRD of %s is out of date (%v): run "go run ./charts/crdgen"`, k.name, err)
		}
	}
}
