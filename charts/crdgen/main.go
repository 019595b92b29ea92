// Command crdgen writes the chart's CRDs from the JSON Schemas. Run "go run ./charts/crdgen" at the top of the repository.
package main

import (
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if err := write(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write() error {
	for _, k := range kinds() {
		text, err := k.manifest(".")
		if err != nil {
			return fmt.Errorf("%s: %w", k.name, err)
		}
		if err := os.WriteFile(k.path("."), text, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (k *kind) path(repository string) string {
	return filepath.Join(repository, "charts", "kube-extauthz", "crds", k.plural()+".yaml")
}
