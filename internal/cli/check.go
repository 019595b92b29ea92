package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/grpccheck"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

type checkOptions struct {
	address, host, body, principal, certificateFile, format string
	headers                                                 []string
	context                                                 map[string]string
	clientAddress                                           netip.Addr
	timeout                                                 time.Duration
	tls                                                     rest.TLSClientConfig
}

// checkAnswer is a CheckResponse as the command prints it.
type checkAnswer struct {
	Allowed       bool              `json:"allowed"`
	Status        int               `json:"status"`
	ID            string            `json:"id"`
	User          string            `json:"user"`
	Groups        []string          `json:"groups"`
	Engine        string            `json:"engine"`
	Message       string            `json:"message"`
	Headers       map[string]string `json:"headers"`
	RemoveHeaders []string          `json:"removeHeaders"`
}

func checkCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:     "check METHOD TARGET",
		Short:   "Send one Check to a running server, as Envoy would",
		Example: "  kube-extauthz check GET /api/v1/namespaces/dev/pods -H 'authorization: Bearer TOKEN'",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := o.request(args[0], args[1])
			if err != nil {
				return err
			}
			response, err := o.send(cmd.Context(), request)
			if err != nil {
				return fmt.Errorf("no answer from %s: %w", o.address, err)
			}
			result := readAnswer(response)
			return answer(cmd, o.format, result, result.Allowed, result.render)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.address, "addr", serving.DefaultGRPCAddress, "the server's gRPC `ADDRESS`")
	flags.StringArrayVarP(&o.headers, "header", "H", nil, "a request header, as `'name: value'`; repeatable")
	flags.StringVar(&o.host, "host", "localhost", "the request's host")
	flags.StringVar(&o.body, "body", "", "the request's body, as an Envoy with with_request_body sends it")
	addContextFlag(flags, &o.context)
	flags.StringVar(&o.principal, "principal", "", "the name in the certificate of Envoy's client, such as a SPIFFE ID")
	flags.StringVar(&o.certificateFile, "certificate", "", "the certificate of Envoy's client, a PEM `FILE`")
	addAddressFlag(flags, &o.clientAddress)
	flags.DurationVar(&o.timeout, "timeout", 5*time.Second, "how long to wait for the answer")
	flags.StringVar(&o.tls.CAFile, "server-ca-file", "", "use TLS, and verify the server against this PEM `FILE`")
	flags.StringVar(&o.tls.ServerName, "server-name", "", "the name in the server's certificate (default: the host of --addr)")
	flags.StringVar(&o.tls.CertFile, "client-cert-file", "", "our own certificate for mutual TLS, a PEM `FILE`")
	flags.StringVar(&o.tls.KeyFile, "client-key-file", "", "its key, a PEM `FILE`")
	addOutputFlag(flags, &o.format)
	return cmd
}

func addContextFlag(flags *pflag.FlagSet, extensions *map[string]string) {
	flags.StringToStringVar(extensions, "context-extension", nil, "a context extension of Envoy's route, as `name=value`")
}

func parseHeaders(lines []string) (attributes.Headers, error) {
	var headers attributes.Headers
	for i, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		if name = strings.ToLower(strings.TrimSpace(name)); !ok || name == "" {
			return nil, fmt.Errorf("header %d is not 'name: value'", i+1)
		}
		headers = append(headers, attributes.Header{Name: name, Value: strings.TrimSpace(value)})
	}
	return headers, nil
}

func (o *checkOptions) request(method, target string) (*authv3.CheckRequest, error) {
	headers, err := parseHeaders(o.headers)
	if err != nil {
		return nil, err
	}
	request := &authv3.AttributeContext_HttpRequest{
		Method: method, Path: strings.ToValidUTF8(target, "!"), Host: o.host, Scheme: "http", Protocol: "HTTP/1.1",
		HeaderMap: &corev3.HeaderMap{Headers: []*corev3.HeaderValue{{Key: ":path", RawValue: []byte(target)}}},
	}
	if request.RawBody = []byte(o.body); o.body != "" {
		if _, lengths := headers.Get("content-length"); lengths == 0 {
			headers = append(headers, attributes.Header{Name: "content-length", Value: strconv.Itoa(len(o.body))})
		}
	}
	for _, header := range headers {
		if header.Name == "host" {
			request.Host = header.Value
		} else {
			request.HeaderMap.Headers = append(request.HeaderMap.Headers, &corev3.HeaderValue{Key: header.Name, RawValue: []byte(header.Value)})
		}
	}
	source := &authv3.AttributeContext_Peer{Principal: o.principal}
	if o.clientAddress.IsValid() {
		source.Address = &corev3.Address{Address: &corev3.Address_SocketAddress{SocketAddress: &corev3.SocketAddress{Address: o.clientAddress.String()}}}
	}
	if o.certificateFile != "" {
		certificate, err := os.ReadFile(o.certificateFile)
		if err != nil {
			return nil, err
		}
		source.Certificate = url.PathEscape(string(certificate))
	}
	return &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Source: source, Request: &authv3.AttributeContext_Request{Http: request}, ContextExtensions: o.context,
	}}, nil
}

func (o *checkOptions) send(ctx context.Context, request *authv3.CheckRequest) (*authv3.CheckResponse, error) {
	config, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: o.tls})
	if err != nil {
		return nil, err
	}
	transport, authority := insecure.NewCredentials(), o.address
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	if strings.HasPrefix(authority, "unix:") {
		authority = "localhost"
	}
	conn, err := grpc.NewClient("passthrough:///"+authority,
		grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return serving.Dial(ctx, o.address) }))
	if err != nil {
		return nil, err
	}
	defer conn.Close() //nolint:errcheck // The answer is in by then.
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	return authv3.NewAuthorizationClient(conn).Check(metadata.AppendToOutgoingContext(ctx, grpccheck.MetadataOption, "true"), request)
}

func readAnswer(response *authv3.CheckResponse) checkAnswer {
	metadata := response.GetDynamicMetadata().GetFields()
	answer := checkAnswer{
		Allowed: response.GetStatus().GetCode() == 0, Status: http.StatusOK,
		ID: metadata["id"].GetStringValue(), User: metadata["user"].GetStringValue(), Engine: metadata["engine"].GetStringValue(),
		Groups: []string{}, Headers: map[string]string{},
		RemoveHeaders: append([]string{}, response.GetOkResponse().GetHeadersToRemove()...),
	}
	for _, group := range metadata["groups"].GetListValue().GetValues() {
		answer.Groups = append(answer.Groups, group.GetStringValue())
	}
	denied := response.GetDeniedResponse()
	for _, option := range slices.Concat(response.GetOkResponse().GetHeaders(), denied.GetHeaders()) {
		answer.Headers[option.GetHeader().GetKey()] = option.GetHeader().GetValue()
	}
	if !answer.Allowed {
		answer.Status, answer.Message = readRefusal(denied)
	}
	return answer
}

// readRefusal takes a Status, or the JSON-RPC error that an MCP client gets with a 200.
func readRefusal(denied *authv3.DeniedHttpResponse) (status int, message string) {
	body := struct {
		Message string
		Error   struct{ Message string }
	}{Message: denied.GetBody()}
	_ = json.Unmarshal([]byte(denied.GetBody()), &body) // Any other body is shown as it is.
	if status = int(denied.GetStatus().GetCode()); status == http.StatusOK {
		status = http.StatusForbidden
	}
	return status, cmp.Or(body.Error.Message, body.Message)
}

func (a *checkAnswer) render(r *report) {
	if a.Allowed {
		r.linef("%s", strings.TrimSuffix("allowed by "+a.Engine, " by "))
		for _, name := range slices.Sorted(maps.Keys(a.Headers)) {
			r.linef("  %s: %s", name, a.Headers[name])
		}
	} else {
		r.linef("%s", outcome(a.Status))
		for line := range strings.SplitSeq(a.Message, "\n") {
			r.linef("  %s", line)
		}
		if challenge := a.Headers["www-authenticate"]; challenge != "" {
			r.linef("  www-authenticate: %s", challenge)
		}
	}
	r.linef("  decision id: %s", a.ID)
}
