//go:build e2e

package e2e_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kube-extauthz/kube-extauthz/internal/testkit"
)

// With bodies sent, we read all that we can of a request, and so have the most to refuse.
func TestBackendsGetWhatOrdinaryClientsSend(t *testing.T) {
	t.Parallel()
	fronts := frontEnds()
	front := fronts[slices.IndexFunc(fronts, func(f frontEnd) bool { return f.sendsBodies })]
	base := "http://" + startBeforeBackend(t, front, startGoEcho(t), "off").address

	const curl, search = "curl --silent --globoff --fail-with-body --noproxy * ", " URL/do/search?namespace=d%C3%A9v+ops&ids[]=1&ids[]=2&flag&"
	for _, command := range []string{
		"python SOURCES/client.py URL",
		"node SOURCES/client.mjs URL",
		curl + search,
		curl + "-X POST" + search,
		curl + "-d note=é -d namespace=dev --data-urlencode match[]=a;b%" + search,
		curl + `-d {"labelled":"as-a-form"}` + search,
		curl + `--json {"namespace":"dev"} -H Transfer-Encoding:chunked` + search,
		curl + "-F payment_method=card -F file=@SOURCES/package.json;filename=method.json URL/orders/AB7",
		curl + "-F _method=PUT -F note=a URL/orders/AB7",
	} {
		client := exec.CommandContext(t.Context(), "env", withLibraries(t, "no_proxy=* "+command, "URL", base)...)
		if output, err := client.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command, err, output)
		}
	}

	values := url.Values{"namespace": {"dév ops"}, "ids[]": {"1", "2"}}
	var upload bytes.Buffer
	parts := multipart.NewWriter(&upload)
	testkit.Must(parts.CreateFormFile("file", `a "method"; é.txt`))
	testkit.Check(t, parts.Close())
	for _, c := range []struct{ path, contentType, body string }{
		{"/do/search?" + values.Encode(), "application/x-www-form-urlencoded", values.Encode()},
		{"/orders/AB7", parts.FormDataContentType(), upload.String()},
	} {
		response, err := http.Post(base+c.path, c.contentType, strings.NewReader(c.body))
		testkit.Check(t, err)
		if testkit.Check(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Errorf("Go's %s got %s", c.contentType, response.Status)
		}
	}
}
