package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/authn"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/authzconfig"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// Options are the flags that a snapshot is built from.
type Options struct {
	Policy   PolicyOptions
	Identity authn.Options
	Cluster  cluster.Options
	// Routes are route maps' files, directories of them, or "preset:NAME". None means the Kubernetes URL grammar.
	Routes []string
	Teams  TeamOptions
	DryRun bool
	// WholeBodies says that the proxy never cuts a body short.
	WholeBodies bool
	// MaxStreamDuration is 0 for no bound.
	MaxStreamDuration time.Duration
	// Serves tells that a proxy will ask, and not a tool that is given the client's address.
	Serves bool
	// Strict turns warnings about files into errors.
	Strict bool
	// Advise asks for a snapshot's Advice.
	Advise bool
	// Pipes, if set, lets Load take any file from a pipe.
	Pipes *files.Pipes
	// ServiceAccountDir is where the pod's token is mounted. Empty means the usual place.
	ServiceAccountDir string
}

func (o *Options) validate(modes []string) error {
	errs := []error{o.Policy.validate(modes), o.Identity.Check(), o.Cluster.Validate(), o.validateTeams()}
	if o.MaxStreamDuration < 0 {
		errs = append(errs, errors.New("--max-stream-duration must not be negative: 0 is no bound"))
	}
	return errors.Join(errs...)
}

// ClusterOptions returns Cluster, with what it takes from the other options.
func (o Options) ClusterOptions() cluster.Options {
	o.Cluster.EmulatedVersion = o.Policy.EmulatedVersion
	return o.Cluster
}

// PolicyOptions say who may do what.
type PolicyOptions struct {
	Paths []string
	// Tree, if set, is one of the Paths that holds a whole repository. The teams' folders in
	// it are not the platform's, and its route maps are in use unless Routes names others.
	Tree             string
	Namespace        string
	Modes            []string
	ABACFile         string
	PrivilegedGroups []string
	Webhook          WebhookOptions
	EmulatedVersion  engines.KubernetesVersion
	// ConfigFile is an AuthorizationConfiguration, which replaces Modes and Webhook.
	ConfigFile string
	// Given, if set, tells a flag that the user gave from one left at its default.
	Given func(flag string) bool
}

// WebhookOptions go with the mode Webhook.
type WebhookOptions struct {
	// ConfigFile is a kubeconfig.
	ConfigFile                     string
	Version                        string
	AuthorizedTTL, UnauthorizedTTL time.Duration
}

func (o *PolicyOptions) given(flag string) bool { return o.Given != nil && o.Given(flag) }

func (o *PolicyOptions) validate(modes []string) error {
	var errs []error
	if o.ConfigFile == "" {
		errs = o.validateModes(modes)
	} else {
		errs = o.validateConfigFile()
	}
	if o.Namespace != "" && len(content.IsDNS1123Label(o.Namespace)) > 0 {
		errs = append(errs, fmt.Errorf("--policy-namespace: %q is not a valid namespace", o.Namespace))
	}
	if !slices.Contains(engines.KubernetesVersions(), o.EmulatedVersion) {
		errs = append(errs, fmt.Errorf("--emulated-version: %s is not known to this build", o.EmulatedVersion))
	}
	if slices.Contains(o.Paths, "") {
		errs = append(errs, errors.New("--policy is empty: give a file or a directory"))
	}
	return errors.Join(errs...)
}

func (o *PolicyOptions) validateModes(known []string) (errs []error) {
	if len(o.Modes) == 0 {
		errs = append(errs, errors.New("--authorization-mode needs at least one mode"))
	}
	for i, mode := range o.Modes {
		if !slices.Contains(known, mode) {
			errs = append(errs, fmt.Errorf("--authorization-mode: unknown mode %q%s", mode, problem.Suggest(mode, known)))
		} else if slices.Contains(o.Modes[:i], mode) {
			errs = append(errs, fmt.Errorf("--authorization-mode: %s is given twice", mode))
		}
	}
	if slices.Contains(o.Modes, authzconfig.TypeABAC) != (o.ABACFile != "") {
		errs = append(errs, errors.New("--authorization-policy-file and ABAC in --authorization-mode need each other"))
	}
	if slices.Contains(o.Modes, authzconfig.TypeWebhook) != (o.Webhook.ConfigFile != "") {
		errs = append(errs, errors.New("--authorization-webhook-config-file and Webhook in --authorization-mode need each other"))
	}
	if min(o.Webhook.AuthorizedTTL, o.Webhook.UnauthorizedTTL) < 0 {
		errs = append(errs, errors.New("--authorization-webhook-cache-*-ttl must not be negative: 0s turns caching off"))
	}
	return errs
}

func (o *PolicyOptions) validateConfigFile() (errs []error) {
	for _, flag := range []string{
		"authorization-mode", "authorization-webhook-config-file", "authorization-webhook-version",
		"authorization-webhook-cache-authorized-ttl", "authorization-webhook-cache-unauthorized-ttl",
	} {
		if o.given(flag) {
			errs = append(errs, fmt.Errorf("--authorization-config replaces --%s: give only one of them", flag))
		}
	}
	return errs
}
