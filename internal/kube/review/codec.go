package review

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	authorizationv1beta1 "k8s.io/api/authorization/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// maxBodyBytes holds a review with many thousands of groups.
const maxBodyBytes = 1 << 20

// Codec speaks JSON, and the protobuf that kubectl sends.
type Codec struct {
	json, protobuf runtime.Serializer
}

// NewCodec returns a Codec, which is safe for concurrent use.
func NewCodec() *Codec {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(
		authorizationv1.AddToScheme(scheme), authorizationv1beta1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme)))
	return &Codec{
		json:     json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{}),
		protobuf: protobuf.NewSerializer(scheme, scheme),
	}
}

// Read returns the valid review of this kind in a request's body, as a v1
// object. Or it returns an error, and the HTTP status that goes with it.
func (c *Codec) Read(r *http.Request, kind schema.GroupVersionKind, namespace string) (runtime.Object, int, error) {
	decoder := c.json
	// A type that does not parse is empty, and so refused. Its parameters do not matter.
	switch mediaType, _, _ := mime.ParseMediaType(cmp.Or(r.Header.Get("Content-Type"), runtime.ContentTypeJSON)); mediaType { //nolint:errcheck // See above.
	case runtime.ContentTypeJSON:
	case runtime.ContentTypeProtobuf:
		decoder = c.protobuf
	default:
		return nil, http.StatusUnsupportedMediaType, fmt.Errorf("the Content-Type must be %s or %s", runtime.ContentTypeJSON, runtime.ContentTypeProtobuf)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	if err != nil {
		return nil, http.StatusBadRequest, fmt.Errorf("read the body: %w", err)
	}
	if len(body) > maxBodyBytes {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", maxBodyBytes)
	}

	// The decoders' errors quote the body, which must stay out of the log.
	object, sent, err := decoder.Decode(body, &kind, nil)
	if err != nil || *sent != kind {
		return nil, http.StatusBadRequest, fmt.Errorf("the body is not a well-formed %s of %s", kind.Kind, kind.GroupVersion())
	}
	if beta, ok := object.(*authorizationv1beta1.SubjectAccessReview); ok {
		object = convert(beta, new(authorizationv1.SubjectAccessReview))
	}
	return object, http.StatusBadRequest, validate(object, namespace)
}

// InVersion turns what Read returned back into the kind that was sent.
func (c *Codec) InVersion(object runtime.Object, kind schema.GroupVersionKind) runtime.Object {
	if v1, ok := object.(*authorizationv1.SubjectAccessReview); ok && kind.Version != "v1" {
		object = convert(v1, new(authorizationv1beta1.SubjectAccessReview))
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	return object
}

type message interface {
	runtime.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// convert relies on the two versions having the same protobuf fields: they
// differ only in the JSON name of the groups.
func convert(from, to message) runtime.Object {
	encoded, err := from.Marshal()
	utilruntime.Must(cmp.Or(err, to.Unmarshal(encoded)))
	return to
}

// Write answers in JSON, unless the caller takes only protobuf.
func (c *Codec) Write(w http.ResponseWriter, r *http.Request, object runtime.Object) {
	encoder, mediaType := c.json, runtime.ContentTypeJSON
	if accept := r.Header.Get("Accept"); strings.Contains(accept, runtime.ContentTypeProtobuf) && !strings.Contains(accept, mediaType) {
		encoder, mediaType = c.protobuf, runtime.ContentTypeProtobuf
	}
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Cache-Control", "no-cache, private")
	if r.Method == http.MethodPost {
		w.WriteHeader(http.StatusCreated)
	}
	_ = encoder.Encode(object, w) //nolint:errcheck // A caller who has gone needs no answer.
}
