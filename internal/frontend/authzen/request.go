package authzen

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/decide"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
)

const (
	maxBodyBytes   = 1 << 20
	maxEvaluations = 1000
	// maxBatchBytes bounds a batch's actions and resources once its defaults are filled in, since each is read and logged again.
	maxBatchBytes = 2 << 20
	// maxProperties is for one subject, action or resource.
	maxProperties = 256
	maxPage       = 1000
)

const (
	userType     = "user"
	identityType = "identity"
	routeType    = "route"
	// allObjects is the id that stands for no name.
	allObjects = "*"
)

var errTooMany = fmt.Errorf("a call may have at most %d evaluations", maxEvaluations)

// request is the body of any call.
type request struct {
	evaluation
	Evaluations evaluations `json:"evaluations"`
	Options     struct {
		Semantic string `json:"evaluations_semantic"`
	} `json:"options"`
	Page struct {
		Token string `json:"token"`
		Limit uint32 `json:"limit"`
	} `json:"page"`
}

type evaluation struct {
	Subject  *entity `json:"subject"`
	Action   *action `json:"action"`
	Resource *entity `json:"resource"`
	// Context is not read: a caller chooses neither the time nor the address.
	Context struct{} `json:"context"`
}

type entity struct {
	Type       string     `json:"type"`
	ID         string     `json:"id"`
	Properties properties `json:"properties"`
}

type action struct {
	Name       string     `json:"name"`
	Properties properties `json:"properties"`
}

type properties map[string]jsontext.Value

type evaluations []evaluation

// UnmarshalJSONFrom stops at the limit, as a small body can hold very many.
func (list *evaluations) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*[]evaluation)(list))
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		if len(*list) == maxEvaluations {
			return errTooMany
		}
		*list = append(*list, evaluation{})
		err = json.UnmarshalDecode(decoder, &(*list)[len(*list)-1])
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// parse refuses a repeated key and invalid UTF-8, as I-JSON does. Its error quotes no value, which may be a token.
func parse(body []byte) (*request, error) {
	r := new(request)
	var mismatch *json.SemanticError
	var syntax *jsontext.SyntacticError
	switch err := json.Unmarshal(body, r); {
	case err == nil:
		return r, nil
	case errors.Is(err, errTooMany):
		return nil, errTooMany
	case errors.Is(err, jsontext.ErrDuplicateName) && errors.As(err, &syntax):
		return nil, fmt.Errorf("the body repeats a key, at byte %d", syntax.ByteOffset)
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("the body is not JSON, from byte %d on", syntax.ByteOffset)
	case errors.As(err, &mismatch) && mismatch.JSONPointer != "":
		return nil, fmt.Errorf("%s has the wrong type, or is out of range", mismatch.JSONPointer)
	}
	return nil, errors.New("the body is not a JSON object")
}

// orDefaults takes each entity whole from one or the other.
func (e evaluation) orDefaults(defaults *evaluation) evaluation {
	if e.Subject == nil {
		e.Subject = defaults.Subject
	}
	if e.Action == nil {
		e.Action = defaults.Action
	}
	if e.Resource == nil {
		e.Resource = defaults.Resource
	}
	return e
}

func (e *evaluation) size() (bytes int) {
	if e.Resource != nil {
		bytes += len(e.Resource.Type) + len(e.Resource.ID) + e.Resource.Properties.size()
	}
	if e.Action != nil {
		bytes += len(e.Action.Name) + e.Action.Properties.size()
	}
	return bytes
}

func (p properties) size() (bytes int) {
	for name, value := range p {
		bytes += len(name) + len(value)
	}
	return bytes
}

// sought is what a search leaves open.
type sought uint8

const (
	nothingSought sought = iota
	subjectSought
	resourceSought
	actionSought
)

// missing names the first required field that is absent or empty.
func (e *evaluation) missing(open sought) string {
	switch {
	case e.Subject == nil:
		return "subject"
	case e.Subject.Type == "":
		return "subject.type"
	case e.Subject.ID == "" && open != subjectSought:
		return "subject.id"
	case e.Action == nil && open != actionSought:
		return "action"
	case open != actionSought && e.Action.Name == "":
		return "action.name"
	case e.Resource == nil:
		return "resource"
	case e.Resource.Type == "":
		return "resource.type"
	case e.Resource.ID == "" && open != resourceSought:
		return "resource.id"
	}
	return ""
}

// query reads the action and the resource.
func (e *evaluation) query(open sought) (q decide.Query, err error) {
	if field := e.missing(open); field != "" {
		return q, errors.New(field + " is required")
	}
	var ofAction properties
	if open != actionSought {
		q.Check.Verb, ofAction = e.Action.Name, e.Action.Properties
	}
	id := e.Resource.ID
	if open == resourceSought {
		id = ""
	}
	if e.Resource.Type == routeType {
		if open != actionSought && !httpguts.ValidHeaderFieldName(q.Check.Verb) {
			return q, errors.New("for a route, action.name must be a method, such as GET")
		}
		q.Check.Path = id
		q.Host, err = e.Resource.text("host")
		return q, err
	}

	a := &q.Check
	if a.ResourceRequest = true; id != allObjects {
		a.Name = id
	}
	a.Resource, a.Subresource, _ = strings.Cut(e.Resource.Type, "/")
	if a.Resource, a.APIGroup, _ = strings.Cut(a.Resource, "."); a.Resource == "" {
		return q, errors.New("resource.type must be RESOURCE[.GROUP][/SUBRESOURCE]")
	}
	if a.Namespace, err = e.Resource.text(namespaceKey); err != nil {
		return q, err
	}
	a.Properties, err = forConditions(e.Resource.Properties, ofAction)
	return q, err
}

const namespaceKey = "namespace"

// has takes null for absent.
func (p properties) has(name string) bool { return len(p[name]) > 0 && p[name].Kind() != 'n' }

// text returns a property of a resource, or nothing if it is absent.
func (e *entity) text(name string) (string, error) {
	if !e.Properties.has(name) {
		return "", nil
	}
	text, err := jsontext.AppendUnquote(nil, e.Properties[name])
	if err != nil {
		return "", fmt.Errorf("resource.properties.%s must be a string", name)
	}
	return string(text), nil
}

// forConditions leaves out what a route could not give either, such as an object. A condition that reads one then fails.
func forConditions(ofResource, ofAction properties) (all []attributes.Property, err error) {
	if max(len(ofResource), len(ofAction)) > maxProperties {
		return nil, fmt.Errorf("an action or a resource may have at most %d properties", maxProperties)
	}
	add := func(name string, value jsontext.Value) {
		if text, err := jsonbody.Respell(string(value)); err == nil {
			all = append(all, attributes.Property{Name: name, JSON: text})
		}
	}
	for name, value := range ofResource {
		if name != namespaceKey {
			add(name, value)
		}
	}
	for name, value := range ofAction {
		if _, twice := ofResource[name]; twice && name != namespaceKey {
			return nil, errors.New("the action and the resource have a property of the same name")
		}
		add(name, value)
	}
	slices.SortFunc(all, func(a, b attributes.Property) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// user reads a subject of that type. In extra, a value that is no string stays JSON.
func (e *entity) user() (user attributes.User, err error) {
	if len(e.Properties) > maxProperties {
		return user, fmt.Errorf("a subject may have at most %d properties", maxProperties)
	}
	// A user's name is logged. Every JWT of ours starts so.
	if strings.HasPrefix(e.ID, "eyJ") && strings.Count(e.ID, ".") == 2 {
		return user, errors.New("subject.id is a token: for one from x-remote-identity, subject.type must be " + identityType)
	}
	user.Name = e.ID
	for name, value := range e.Properties {
		switch {
		case name == "groups":
			if json.Unmarshal(value, &user.Groups) != nil {
				return attributes.User{}, errors.New("subject.properties.groups must be a list of strings")
			}
		case value.Kind() != 'n':
			if user.Extra == nil {
				user.Extra = map[string][]string{}
			}
			user.Extra[name] = texts(value)
		}
	}
	return user, nil
}

func texts(value jsontext.Value) []string {
	var items []jsontext.Value
	if value.Kind() != '[' || json.Unmarshal(value, &items) != nil {
		items = []jsontext.Value{value}
	}
	all := make([]string, len(items))
	for i, item := range items {
		if item.Kind() != '"' || json.Unmarshal(item, &all[i]) != nil {
			all[i] = string(item)
		}
	}
	return all
}
