package attributes

// Request is what a proxy tells us about one HTTP request.
type Request struct {
	Method string
	Host   string
	// Target is the path and query as the client sent them, not decoded.
	Target  string
	Headers Headers
	// HeadersJoined tells that the proxy joined repeated headers with commas.
	HeadersJoined bool

	// SourceAddress is the IP address, without a port, of whoever connected to the proxy. It may be empty.
	SourceAddress string
	// Principal is the name in the certificate of the proxy's client: its
	// first URI, else its first DNS name, else its subject.
	Principal string
	// Certificate is that client's certificate, as percent-encoded PEM.
	Certificate string
	// CertificateWithheld tells that the client has a certificate, and that the proxy did not pass it on.
	CertificateWithheld bool

	// Body is the request's body if BodyKnown, which needs a proxy that sent all of it.
	Body      string
	BodyKnown bool
	// BodyAsText tells that the proxy put "!" for each byte of Body that was not UTF-8, as Envoy does without pack_as_bytes.
	BodyAsText bool
	// Context holds the context extensions of Envoy's route. A client cannot set them.
	Context map[string]string
	// Metadata is Envoy's metadata context, an encoded envoy.config.core.v3.Metadata.
	// It is left encoded because few configurations read it.
	Metadata []byte
}

// Header is one header line. Name is in lower case.
type Header struct {
	Name  string
	Value string
}

// Headers are a request's header lines, in order.
type Headers []Header

// Get returns the first value of the header with this lower-case name, and
// the number of lines that have the name.
func (h Headers) Get(name string) (value string, count int) {
	for i := range h {
		if h[i].Name == name {
			if count == 0 {
				value = h[i].Value
			}
			count++
		}
	}
	return value, count
}
