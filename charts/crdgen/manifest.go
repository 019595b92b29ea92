package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
)

// definition has the fields of a CustomResourceDefinition that we set.
type definition struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Group    string    `json:"group"`
		Scope    string    `json:"scope"`
		Names    names     `json:"names"`
		Versions []version `json:"versions"`
	} `json:"spec"`
}

type names struct {
	Kind       string   `json:"kind"`
	Plural     string   `json:"plural"`
	Categories []string `json:"categories"`
}

type version struct {
	Name    string   `json:"name"`
	Served  bool     `json:"served"`
	Storage bool     `json:"storage"`
	Columns []column `json:"additionalPrinterColumns"`
	Schema  struct {
		OpenAPI *structural `json:"openAPIV3Schema"`
	} `json:"schema"`
}

type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Path string `json:"jsonPath"`
	// Priority is 1 for a column that only "-o wide" shows.
	Priority int `json:"priority,omitempty"`
}

func (k *kind) plural() string { return strings.ToLower(k.name) + "s" }

func (k *kind) manifest(repository string) ([]byte, error) {
	file := "docs/schemas/" + strings.ToLower(k.name) + ".json"
	source, err := readSchema(filepath.Join(repository, file))
	if err != nil {
		return nil, err
	}
	v := version{Name: "v1", Served: true, Storage: true, Columns: append(k.columns, column{Name: "Age", Type: "date", Path: ".metadata.creationTimestamp"})}
	if v.Schema.OpenAPI, err = convert(source, k.additions); err != nil {
		return nil, err
	}
	d := definition{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	d.Metadata.Name = k.plural() + "." + document.OwnGroup
	d.Spec.Group, d.Spec.Scope, d.Spec.Versions = document.OwnGroup, k.scope, []version{v}
	d.Spec.Names = names{Kind: k.name, Plural: k.plural(), Categories: []string{"extauthz"}}
	text, err := yaml.Marshal(d)
	return fmt.Appendf(nil, "# Generated from %s by \"go run ./charts/crdgen\". Do not edit.\n%s", file, text), err
}

// readSchema refuses a keyword that convert does not know, so that none is lost unseen.
func readSchema(path string) (*jsonSchema, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder, source := json.NewDecoder(bytes.NewReader(text)), new(jsonSchema)
	decoder.DisallowUnknownFields()
	return source, decoder.Decode(source)
}
