package routes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/jsonbody"
	"github.com/kube-extauthz/kube-extauthz/internal/format/parameters"
)

// protocolOpenAI is for the API of OpenAI, and of the servers that copy it.
const protocolOpenAI = "openai"

// On its routes, these keys of the body stand for what a request reaches beside its "model".
// Each may have no value, and a check that uses it is then left out.
const (
	reachedModels  = "@models"
	reachedTools   = "@tools"
	reachedPrompts = "@prompts"
)

// searchOptions is how a chat asks for what other calls have as the tool web_search.
const searchOptions = "web_search_options"

var (
	// routerFields are where OpenRouter and LiteLLM take further models to try.
	routerFields = []string{"models", "fallbacks", "context_window_fallbacks", "content_policy_fallbacks"}
	// itemFields are lists, whose items can bring tools of their own.
	itemFields = []string{"input", "items"}
	// clientTools are the types of tool that the caller runs. Any other may be run by the server.
	clientTools = []string{"function", "custom", "namespace", "local_shell", "apply_patch", "computer", "computer_use_preview"}

	reachFields    = slices.Concat(routerFields, itemFields, []string{"tools", searchOptions, "moderation", "prompt"})
	reachPaths     = append([]string{"moderation.model", "prompt.id"}, reachFields...)
	wantedOfItem   = jsonbody.Want("tools")
	wantedOfTool   = jsonbody.Want("type", "model", "svg.model", "tools")
	errUnnamedTool = errors.New("has an image_generation tool that names no model: give the tool its own model")
)

// takesParts tells whether the route finds a body's fields in a multipart form too.
func (r *Route) takesParts() bool { return r.Protocol == protocolOpenAI && r.Form != formURLEncoded }

func (r *Route) readsReach(in Input) bool {
	return r.Protocol == protocolOpenAI && in.From == fromBody && in.Variable == "" &&
		(in.Key == reachedModels || in.Key == reachedTools || in.Key == reachedPrompts)
}

// checkNoUpgrade goes by WebSocket's own header too, which is all that some proxies pass on.
func checkNoUpgrade(facts *Facts) error {
	sent, ok := facts.keyed.(*sentValues)
	if ok && slices.ContainsFunc(sent.request.Headers, func(h attributes.Header) bool { return h.Name == "upgrade" || h.Name == "sec-websocket-version" }) {
		return errors.New("a request to a model server cannot upgrade its connection: later messages could name any model")
	}
	return nil
}

// reach has the values of those keys.
type reach struct {
	values map[string][]string
	tools  int
}

// maxTools is for all of a call's tools. Each takes long to read, and the caller is not known yet.
const maxTools = 10_000

func (r *sentValues) reached(place Place, mayMerge bool) (values []string, err error) {
	if r.reach == nil {
		if r.reach, err = r.readReach(mayMerge); err != nil {
			return nil, err
		}
	}
	return r.reach.values[place.Key], nil
}

// reached takes an empty list for none, since no value of these keys is kept from the log.
func (from *recordedValues) reached(place Place, _ bool) ([]string, error) {
	values, recorded := from.values[place.String()]
	if !recorded {
		return nil, place.fault(ErrMissing)
	}
	return values, nil
}

func (r *sentValues) readReach(mayMerge bool) (*reach, error) {
	for _, key := range reachFields {
		if err := r.checkQueryAgrees(Place{fromBody, key}, nil); mayMerge && err != nil {
			return nil, err
		}
	}
	if r.mayBeMultipart() {
		return new(reach), r.checkPartsReachNothing()
	}
	// This reads the body as any route does, with all its checks.
	if _, err := r.field(Place{fromBody, reachedModels}); err != nil {
		return nil, err
	}
	found := &reach{values: map[string][]string{}}
	for _, key := range reachFields {
		if err := found.addField(r.body, key); err != nil {
			return nil, Place{fromBody, key}.fault(err)
		}
		if r.bodyType.OnlyASCII && !isPrintableASCII(strings.Join(slices.Concat(found.values[reachedModels], found.values[reachedTools], found.values[reachedPrompts]), "")) {
			return nil, Place{fromBody, key}.fault(errNotASCII)
		}
	}
	return found, nil
}

// checkPartsReachNothing lets a form have a prompt or a moderation level only as plain text.
func (r *sentValues) checkPartsReachNothing() error {
	if err := r.readParts(); err != nil {
		return err
	}
	for _, part := range r.parts {
		if part.Name == "prompt" || part.Name == "moderation" {
			continue
		}
		for _, key := range reachFields {
			if parameters.IsUnder(key, part.Name) {
				return Place{fromBody, key}.fault(errors.New("could reach another model, and is read only from JSON"))
			}
		}
	}
	return nil
}

func (found *reach) addField(body *jsonbody.Value, key string) error {
	field, err := body.Field(key)
	switch {
	case err != nil || field.IsNothing():
		return err
	case key == "tools":
		return found.addTools(field, false)
	case key == searchOptions:
		return found.keep(reachedTools, "web_search")
	case slices.Contains(itemFields, key):
		return found.addToolsOfItems(field)
	case slices.Contains(routerFields, key):
		return found.add(reachedModels, body, key)
	case !field.IsObject():
		return nil // For images and completions, the last two are text.
	case key == "moderation":
		return found.mustAdd(reachedModels, field, "model")
	}
	return found.mustAdd(reachedPrompts, field, "id")
}

func (found *reach) addToolsOfItems(items *jsonbody.Value) error {
	for item := range items.Objects(wantedOfItem) {
		tools, err := item.Field("tools")
		if err == nil && !tools.IsNothing() {
			err = found.addTools(tools, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (found *reach) addTools(tools *jsonbody.Value, nested bool) error {
	if !tools.IsList() {
		return errors.New("has tools that are not a list")
	}
	for tool := range tools.Objects(wantedOfTool) {
		if err := found.addTool(tool); err != nil {
			return err
		}
		inner, err := tool.Field("tools")
		switch {
		case err != nil || inner.IsNothing():
		case nested:
			err = errors.New("has tools that are nested more than once")
		default:
			err = found.addTools(inner, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (found *reach) addTool(tool *jsonbody.Value) error {
	if found.tools++; found.tools > maxTools {
		return fmt.Errorf("has more than %d tools", maxTools)
	}
	types, err := textsAt(tool, "type")
	if err != nil {
		return err
	}
	for _, name := range types {
		if slices.Contains(clientTools, name) {
			continue
		}
		if models, err := textsAt(tool, "model"); name == "image_generation" && err == nil && models == nil {
			return errUnnamedTool
		}
		if err := found.keep(reachedTools, name); err != nil {
			return err
		}
	}
	if err := found.add(reachedModels, tool, "model"); err != nil {
		return err
	}
	return found.add(reachedModels, tool, "svg.model")
}

func (found *reach) mustAdd(key string, object *jsonbody.Value, path string) error {
	if texts, err := textsAt(object, path); err == nil && texts == nil {
		return fmt.Errorf("has no %s", path)
	}
	return found.add(key, object, path)
}

func (found *reach) add(key string, object *jsonbody.Value, path string) error {
	texts, err := textsAt(object, path)
	if err != nil {
		return err
	}
	return found.keep(key, texts...)
}

func (found *reach) keep(key string, texts ...string) error {
	if found.values[key] = append(found.values[key], texts...); len(found.values[key]) > maxValues {
		return fmt.Errorf("has more than %d values", maxValues)
	}
	return nil
}

func textsAt(object *jsonbody.Value, path string) (texts []string, err error) {
	field, err := object.Field(path)
	if err == nil && !field.IsNothing() {
		texts, err = field.Texts()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be checked: %s %w", path, err)
	}
	return texts, nil
}
