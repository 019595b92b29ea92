package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"
)

func (b *bench) startup() error {
	var ours, parses []float64
	for range b.pairs {
		p, err := b.startOurs(large)
		if err != nil {
			return err
		}
		p.stop()
		parse, err := timeParse(b.path(large, "policy"))
		if err != nil {
			return err
		}
		ours, parses = append(ours, p.startup.Seconds()), append(parses, parse.Seconds())
	}
	b.row("Start to ready at 100,000 bindings, against one single-threaded `yaml/v3` parse", "%s; %.1f s", spread(ratios(ours, parses)), median(ours))
	return nil
}

// timeParse takes the cheapest parse that there is: into nodes, none of which is kept.
func timeParse(dir string) (time.Duration, error) {
	began := time.Now()
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil {
		return 0, err
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; {
			err = decoder.Decode(new(yaml.Node))
		}
		if !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	return time.Since(began), nil
}
