package decide

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

func TestARefusalsBodyIsWhatEncodingJSONWritesForAStatus(t *testing.T) {
	for _, code := range []int{400, 401, 403, 404, 413, 503} {
		for _, text := range []string{"", "plain", `"a" \`, "<b> & c", "é\u2028", "\x00\n\xff"} {
			for _, id := range []string{"", "0123abcd"} {
				want := metav1.Status{
					TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusFailure, Message: text,
					Reason: metav1.StatusReason(strings.ReplaceAll(http.StatusText(code), " ", "")), Code: int32(code),
				}
				if code == http.StatusForbidden {
					want.Details = &metav1.StatusDetails{Name: text, Group: text, Kind: text}
				} else if id != "" {
					want.Details = new(metav1.StatusDetails)
				}
				if id != "" {
					want.Details.Causes = []metav1.StatusCause{{Type: "DecisionID", Message: id}}
				}
				encoded, err := json.Marshal(want)
				got := status{code, text, &attributes.Attributes{Name: text, APIGroup: text, Resource: text}, id}.encode()
				if err != nil || string(got) != string(encoded)+"\n" {
					t.Errorf("%v\n got %swant %s", err, got, encoded)
				}
			}
		}
	}
}
