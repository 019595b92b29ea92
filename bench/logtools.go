package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kube-extauthz/kube-extauthz/internal/format/decisionlog"
)

const logLines = 1_000_000

// logTools records real traffic, and repeats its lines to fill the log.
func (b *bench) logTools() error {
	p, err := b.startOurs(medium)
	if err != nil {
		return err
	}
	var decisions []byte
	if _, err = b.load(p, medium, "-d=2s"); err == nil {
		decisions, err = os.ReadFile(p.decisionLog)
	}
	if p.stop(); err != nil {
		return err
	}
	decisions = decisions[:bytes.LastIndexByte(decisions, '\n')+1]
	log, policy := filepath.Join(b.dir, "million.jsonl"), "--policy="+b.path(medium, "policy")
	measure := func(what string, exitCode int, args ...string) error {
		seconds, peak, err := b.runTool(exitCode, args...)
		if err == nil {
			b.row(fmt.Sprintf("`%s` on a million %s", args[0], what), "%.1f s, %.0f MiB", seconds, peak)
		}
		return err
	}
	return errors.Join(
		repeatLines(slices.Collect(bytes.Lines(decisions)), log),
		measure("lines", 0, "replay", log, policy), measure("lines", 0, "suggest", log), measure("lines", 1, "unused", log, policy),
		repeatLines(clusterEvents(decisions), log),
		measure("audit events", 1, "unused", log, policy),
	)
}

// clusterEvent has the fields of kube-apiserver's event for a ServiceAccount's request, at the level Metadata.
const clusterEvent = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":%[1]q,"stage":"ResponseComplete",` +
	`"requestURI":%[2]q,"verb":%[3]q,"user":{"username":%[4]q,"uid":%[1]q,"groups":%[5]s,` +
	`"extra":{"authentication.kubernetes.io/credential-id":["JTI=%[1]s"]}},"sourceIPs":["10.244.1.17"],` +
	`"userAgent":"kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1",` +
	`"objectRef":{"resource":%[6]q,"namespace":%[7]q,"name":%[8]q,"apiGroup":%[9]q,"apiVersion":"v1"},` +
	`"responseStatus":{"metadata":{},"code":%[10]d},"requestReceivedTimestamp":%[11]q,"stageTimestamp":%[11]q,` +
	`"annotations":{"authorization.k8s.io/decision":%[12]q,"authorization.k8s.io/reason":%[13]q}}` + "\n"

// clusterEvents rewrites the same traffic as a cluster would log it. Every event is a whole request.
func clusterEvents(decisions []byte) (events [][]byte) {
	for line := range decisionlog.NewReader(bytes.NewReader(decisions)).Lines() {
		a, decision := line.Attributes(line.User()), "forbid"
		if line.Allowed {
			decision = "allow"
		}
		groups, _ := json.Marshal(line.Groups) // Strings always encode.
		events = append(events, fmt.Appendf(nil, clusterEvent, line.ID, line.Path, a.Verb, line.Name, groups,
			a.Resource, a.Namespace, a.Name, a.APIGroup, line.Status, line.Time, decision, line.Reason))
	}
	return events
}

func repeatLines(lines [][]byte, to string) error {
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 1<<20)
	for i := range logLines {
		// An audit event that came twice could pass for two stages of one request.
		_, _ = w.Write(bytes.Replace(lines[i%len(lines)], []byte(`"auditID":"`), fmt.Appendf(nil, `"auditID":"%d-`, i/len(lines)), 1)) // Flush reports any error.
	}
	return errors.Join(w.Flush(), file.Close())
}
