package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const logLines = 1_000_000

// logTools records real traffic, and repeats its lines to fill the log.
func (b *bench) logTools() error {
	p, err := b.startOurs(medium)
	if err != nil {
		return err
	}
	_, err = b.load(p, medium, "-d=2s")
	if p.stop(); err != nil {
		return err
	}
	log := filepath.Join(b.dir, "million.jsonl")
	if err := repeatLines(p.decisionLog, log); err != nil {
		return err
	}
	for _, args := range [][]string{{"replay", log, "--policy", b.path(medium, "policy")}, {"suggest", log}} {
		cmd, began := exec.Command(b.server, args...), time.Now()
		if err := cmd.Start(); err != nil {
			return err
		}
		// The kernel's own figure at exit would count our memory from before the exec.
		done, peak := make(chan error), 0.0
		go func() { done <- cmd.Wait() }()
		for running := true; running; {
			select {
			case err = <-done:
				running = false
			case <-time.After(5 * time.Millisecond):
				mib, _ := (&process{Cmd: cmd}).memoryMiB("VmHWM") // It fails once the process is gone.
				peak = max(peak, mib)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", args[0], err)
		}
		b.row(fmt.Sprintf("`%s` on a million lines", args[0]), "10 s, 200 MiB", "", "%.1f s, %.0f MiB", time.Since(began).Seconds(), peak)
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
