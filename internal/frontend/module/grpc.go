package module

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

const grpcType = "application/grpc"

// isGRPC goes by Envoy's rule.
func isGRPC(headers attributes.Headers) bool {
	contentType, _ := headers.Get("content-type")
	rest, ok := strings.CutPrefix(contentType, grpcType)
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// asGRPC turns a refusal into what Envoy makes of it for ext_authz. Left to do so for a module, it says that the call succeeded.
func (o *Order) asGRPC() {
	code := codes.Unknown
	switch o.Status {
	case http.StatusBadRequest:
		code = codes.Internal
	case http.StatusUnauthorized:
		code = codes.Unauthenticated
	case http.StatusForbidden:
		code = codes.PermissionDenied
	case http.StatusServiceUnavailable:
		code = codes.Unavailable
	}
	var message []byte
	for _, c := range o.Body {
		if c < ' ' || c > '~' || c == '%' {
			message = fmt.Appendf(message, "%%%02X", c)
		} else {
			message = append(message, c)
		}
	}
	others := slices.DeleteFunc(o.Headers, func(h attributes.Header) bool { return h.Name == "content-type" })
	o.Action, o.Body = RefuseCall, nil
	o.Headers = append(attributes.Headers{
		{Name: ":status", Value: "200"}, {Name: "content-type", Value: grpcType},
		{Name: "grpc-status", Value: strconv.Itoa(int(code))}, {Name: "grpc-message", Value: string(message)},
	}, others...)
}
