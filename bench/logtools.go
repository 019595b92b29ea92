package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const logLines = 1_000_000

// logTools records real traffic, and repeats its lines to fill the log.
func (b *bench) logTools() error {
	p, err := b.startOurs(medium)
	if err != nil {
		return err
	}
	log := filepath.Join(b.dir, "million.jsonl")
	if _, err = b.load(p, medium, "-d=2s"); err == nil {
		err = repeatLines(p.decisionLog, log)
	}
	if p.stop(); err != nil {
		return err
	}
	for _, args := range [][]string{{"replay", log, "--policy", b.path(medium, "policy")}, {"suggest", log}} {
		seconds, peak, err := b.runTool(0, args...)
		if err != nil {
			return err
		}
		b.row(fmt.Sprintf("`%s` on a million lines", args[0]), "%.1f s, %.0f MiB", seconds, peak)
	}
	return nil
}

func repeatLines(from, to string) error {
	text, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	lines := slices.Collect(bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]))
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	for i := range logLines {
		_, _ = w.Write(lines[i%len(lines)]) // Flush reports any error.
	}
	return errors.Join(w.Flush(), file.Close())
}
