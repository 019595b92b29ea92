package decisionlog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

func indented(t *testing.T, text string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(text), "", "    "); err != nil {
		t.Fatal(err)
	}
	return out.String() + "\n"
}

func gzipped(text string) string {
	var out bytes.Buffer
	zip := gzip.NewWriter(&out)
	_, _ = io.WriteString(zip, text) // A bytes.Buffer takes everything.
	_ = zip.Close()
	return out.String()
}

func TestAnAuditLogIsReadAsTheCloudsExportIt(t *testing.T) {
	events := []string{
		strings.TrimSpace(clusterEvent("get", "/api/v1/namespaces/dev/pods/a")),
		strings.TrimSpace(clusterEvent("list", "/api/v1/secrets", answered(403, "forbid"))),
	}
	each := func(format, between string) string {
		return fmt.Sprintf(format, events[0]) + between + fmt.Sprintf(format, events[1])
	}
	messages := each(`{"logStreamName":"kube-apiserver-audit-1","timestamp":1,"message":%q}`, `,{"message":"level=info msg=\"[a\""},`)
	eks, aks := `{"events":[`+messages+`],"searchedLogStreams":[],"nextToken":"x"}`, `{"time":"2027-01-04T09:00:00Z","category":"kube-audit","properties":{"log":%q}}`
	dotless := strings.NewReplacer("authorization.k8s.io/", "authorization_k8s_io/").Replace
	for name, log := range map[string]string{
		"EKS":                  indented(t, eks),
		"EKS with CRLF":        strings.ReplaceAll(indented(t, eks), "\n", "\r\n"),
		"EKS on one line":      eks,
		"EKS, only messages":   indented(t, "["+each("%q", ",")+"]"),
		"EKS by subscription":  each(`{"messageType":"DATA_MESSAGE","subscriptionFilters":["f"],"logEvents":[{"id":"1","message":%q}]}`, ""),
		"EKS to S3":            gzipped(each("2027-01-04T09:00:00.000Z %s", "\n")),
		"Logs Insights":        indented(t, "["+each(`{"@timestamp":"2027-01-04 09:00:00.000","@message":%s}`, ",")+"]"),
		"AKS":                  each(aks, "\n"),
		"AKS by Event Hubs":    `{"records": [` + each(aks, ",") + "]}",
		"Elastic's keys":       dotless(each("%s", "\n")),
		"Elastic's documents":  dotless(each(`{"user":{"name":"ann"},"kubernetes":{"audit":%s}}`, "\n")),
		"Elastic's search":     dotless(indented(t, `{"took":1,"hits":{"total":{"value":2},"hits":[`+each(`{"_source":{"kubernetes":{"audit":%s}}}`, ",")+"]}}")),
		"two gzipped files":    gzipped(events[0]+"\n") + gzipped(events[1]),
		"indented Events":      indented(t, events[0]) + indented(t, events[1]),
		"a list, not indented": "[\n" + each("%s", ",\n") + "\n]\n",
	} {
		var got []string
		for _, line := range readAll(t, log) {
			got = append(got, fmt.Sprint(line.Name, spelt([]Check{line.Check}), line.Status))
		}
		if want := []string{"ann[get /pods/ dev/a] 200", "ann[list /secrets/ /] 403"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnExportMayBeLargerThanARecord(t *testing.T) {
	record := fmt.Sprintf(`{"message":%q,"padding":%q},`, clusterEvent("get", "/api"), strings.Repeat("x", 100_000))
	count := maxRecordBytes/len(record) + 10
	if lines := readAll(t, `{"events":[`+strings.Repeat(record, count)+`{}]}`); len(lines) != count {
		t.Errorf("read %d of %d", len(lines), count)
	}
}

func TestASpoiltExportIsNotTakenForAWholeOne(t *testing.T) {
	event := clusterEvent("get", "/api")
	eks := indented(t, fmt.Sprintf(`{"events":[{"message":%q},{"message":%q}]}`, event, event))
	for name, c := range map[string]struct {
		log              string
		read, unreadable int
		fault            string
	}{
		"a message that was cut": {fmt.Sprintf("{\"message\":%q}\n%s", event[:50], event), 1, 1, ""},
		"a torn document":        {eks[:len(eks)-60] + "\n" + event, 2, 1, ""},
		"a torn first byte":      {"{\n" + event, 1, 1, ""},
		"torn gzip":              {strings.TrimSuffix(gzipped(event), "\x00"), 1, 0, "unexpected EOF"},
		"GKE":                    {indented(t, `[{"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.core.v1.pods.get"}}]`), 0, 1, "GKE leaves out"},
	} {
		r := NewReader(strings.NewReader(c.log))
		read, err := len(slices.Collect(r.Lines())), r.Err()
		if read != c.read || r.Unreadable != c.unreadable || (err != nil) != (c.fault != "") || !strings.Contains(fmt.Sprint(err), c.fault) {
			t.Errorf("%s: read %d, and %d are unreadable: %v", name, read, r.Unreadable, err)
		}
	}
}

func TestAStreamsEventHasTheStageResponseStarted(t *testing.T) {
	for _, c := range []struct {
		method, target string
		status         int
		want           string
	}{
		{"POST", "/api/v1/namespaces/dev/pods/web/exec", 200, stageStarted},
		{"GET", "/api/v1/namespaces/dev/pods/web/attach", 200, stageStarted},
		{"GET", "/api/v1/pods?watch=true", 200, stageStarted},
		{"GET", "/api/v1/pods?watch=true", 403, stageComplete},
		{"GET", "/api/v1/namespaces/dev/secrets/db?follow", 200, stageComplete},
	} {
		a, err := attributes.Parse(c.method, c.target)
		if err != nil {
			t.Fatal(err)
		}
		var log strings.Builder
		line := Line{ID: "1", Method: c.method, Check: CheckOf(&a), Allowed: c.status == 200, Status: c.status, StreamEnds: "2027-01-04T10:00:00.000000Z"}
		if err := line.WriteEvent(&log); err != nil || !strings.Contains(log.String(), `"stage":"`+c.want+`"`) || len(readAll(t, log.String())) != 1 {
			t.Errorf("%s %s: want %s, got %s%v", c.method, c.target, c.want, &log, err)
		}
	}
}
