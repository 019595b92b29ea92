package grpccheck

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/wire"
)

// Field numbers of envoy.service.auth.v3.CheckRequest and its parts.
const (
	checkAttributes = 1

	attributesSource   = 1
	attributesRequest  = 4
	attributesContext  = 10
	attributesMetadata = 11

	peerAddress     = 1
	peerPrincipal   = 4
	peerCertificate = 5

	// An Address is one of these three.
	addressSocket   = 1
	addressPipe     = 2
	addressInternal = 3

	socketAddress = 2

	requestHTTP = 2

	httpMethod    = 2
	httpHeaders   = 3
	httpPath      = 4
	httpHost      = 5
	httpBody      = 11
	httpRawBody   = 12
	httpHeaderMap = 13

	headerMapHeaders = 1

	// A map's entry and a HeaderValue share the first two.
	entryKey      = 1
	entryValue    = 2
	entryRawValue = 3
)

// Decode reads an encoded CheckRequest. The request's strings point into it, so it must
// not change afterwards. Of more than MaxHeaders it keeps one, enough to refuse the request.
// The request's Headers may be an empty list with room for them.
func Decode(encoded []byte, request *attributes.Request) (err error) {
	d := requestDecoder{Request: request}
	for check := wire.NewReader(encoded, &err); check.Next(); {
		if check.Number == checkAttributes {
			d.attributes(check.Message())
		}
	}
	request.HeadersJoined = !d.raw
	if d.raw {
		// Envoy replaces invalid UTF-8 in the path field, but forwards the original, which is here.
		if exact, count := request.Headers.Get(":path"); count > 0 && !utf8.ValidString(exact) {
			request.Target = exact
		}
	}
	request.Body, request.BodyAsText = cmp.Or(d.rawBody, request.Body), d.rawBody == "" && request.Body != ""
	return err
}

type requestDecoder struct {
	*attributes.Request
	// raw tells that Headers are from the header map, which outranks the joined ones.
	raw     bool
	rawBody string
}

func (d *requestDecoder) attributes(fields wire.Reader) {
	for fields.Next() {
		switch fields.Number {
		case attributesSource:
			d.source(fields.Message())
		case attributesContext:
			if d.Context == nil {
				d.Context = map[string]string{}
			}
			key, value := readEntry(fields.Message(), false)
			d.Context[key] = value
		case attributesMetadata:
			// Two encodings in a row are the two messages merged.
			d.Metadata = append(d.Metadata, fields.Raw()...)
		case attributesRequest:
			for request := fields.Message(); request.Next(); {
				if request.Number == requestHTTP {
					d.http(request.Message())
				}
			}
		}
	}
}

func (d *requestDecoder) source(fields wire.Reader) {
	for fields.Next() {
		switch fields.Number {
		case peerAddress:
			d.address(fields.Message())
		case peerPrincipal:
			d.Principal = fields.Text()
		case peerCertificate:
			d.Certificate = fields.Text()
		}
	}
}

func (d *requestDecoder) address(fields wire.Reader) {
	for fields.Next() {
		switch fields.Number {
		case addressSocket:
			for socket := fields.Message(); socket.Next(); {
				if socket.Number == socketAddress {
					d.SourceAddress = socket.Text()
				}
			}
		case addressPipe, addressInternal:
			d.SourceAddress = ""
		}
	}
}

func (d *requestDecoder) http(fields wire.Reader) {
	for fields.Next() {
		switch fields.Number {
		case httpMethod:
			d.Method = fields.Text()
		case httpPath:
			d.Target = fields.Text()
		case httpHost:
			d.Host = fields.Text()
		case httpBody:
			d.Body = fields.Bytes()
		case httpRawBody:
			d.rawBody = fields.Bytes()
		case httpHeaders:
			d.header(fields.Message(), false)
		case httpHeaderMap:
			for headers := fields.Message(); headers.Next(); {
				if headers.Number == headerMapHeaders {
					d.header(headers.Message(), true)
				}
			}
		}
	}
}

func (d *requestDecoder) header(entry wire.Reader, raw bool) {
	if raw && !d.raw {
		d.Headers, d.raw = d.Headers[:0], true
	}
	if name, value := readEntry(entry, raw); raw == d.raw && len(d.Headers) <= decide.MaxHeaders {
		d.Headers = append(d.Headers, attributes.Header{Name: strings.ToLower(name), Value: value})
	}
}

// readEntry reads a map's entry or, if raw, a HeaderValue.
func readEntry(entry wire.Reader, raw bool) (key, value string) {
	usual := protowire.Number(entryValue)
	if raw {
		usual = entryRawValue
	}
	if key, value, ok := entry.ShortPair(usual); ok {
		return key, value
	}
	var rawValue string
	for entry.Next() {
		switch {
		case entry.Number == entryKey:
			key = entry.Text()
		case entry.Number == entryValue:
			value = entry.Text()
		case entry.Number == entryRawValue && raw:
			rawValue = entry.Bytes()
		}
	}
	return key, cmp.Or(rawValue, value)
}
