// Package settings defines the flags that say how requests are decided, with
// their defaults. The commands and load.Start all take them from here.
package settings

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/extauthz"
	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/source/cluster"
)

// AddPolicy adds the flags that say who may do what.
func AddPolicy(flags *pflag.FlagSet, options *snapshot.Options) {
	o := &options.Policy
	o.Given = flags.Changed
	flags.StringArrayVar(&o.Paths, "policy", nil, "a manifest file, or a directory tree of .yaml, .yml and .json files; repeatable (`PATH`)")
	flags.StringVar(&o.Namespace, "policy-namespace", "", "the namespace of objects and ServiceAccount subjects that name none")
	addCluster(flags, &options.Cluster)
	flagvalue.List(flags, &o.Modes, "authorization-mode", "the engines, in order: "+strings.Join(snapshot.Modes(), ", "), "Node", "RBAC")
	flags.StringVar(&o.ABACFile, "authorization-policy-file", "", "the ABAC policy `FILE`")
	addWebhook(flags, &o.Webhook)
	flags.StringVar(&o.ConfigFile, "authorization-config", "", "an AuthorizationConfiguration `FILE`, in place of the mode and webhook flags")
	flagvalue.List(flags, &o.PrivilegedGroups, "privileged-groups", "groups that are allowed everything; empty for none", "system:masters")
	flags.StringArrayVar(&options.Routes, "routes", nil, "a route map, a directory of them, or preset:NAME; repeatable (`PATH`); without one, every URL is read as Kubernetes'")
	flags.StringVar(&options.Teams.Dir, "teams", "", "a `DIR` with a folder for each Team, whose policy is held to the team's namespaces and hosts")
	flagvalue.Version(flags, &o.EmulatedVersion)
	flags.BoolVar(&options.Strict, "strict", false, "treat warnings about the policy as errors")
}

// AddReloading adds the flags for a program that goes on following its sources.
func AddReloading(flags *pflag.FlagSet, o *cluster.Options, pollOnly *bool) {
	flags.BoolVar(pollOnly, "poll-only", false, "find changed files by polling alone, without file events")
	flags.DurationVar(&o.MaxStaleness, "policy-max-staleness", 5*time.Minute, "answer 503 once the cluster has been out of reach for this long; 0 for never")
}

// AddAnswers adds the other flags that a revision covers, beside those for policy and identity.
func AddAnswers(flags *pflag.FlagSet, options *snapshot.Options) {
	flags.BoolVar(&options.DryRun, "dry-run", false, "decide and log, but let forbidden requests pass")
	flags.BoolVar(&options.WholeBodies, "whole-bodies", false, "the proxy never cuts a body short, so believe one that has no Content-Length")
	flags.DurationVar(&options.MaxStreamDuration, "max-stream-duration", extauthz.DefaultMaxStreamDuration,
		"have Envoy end a watch, a WebSocket or another stream after this long, so that it is checked again; 0 for never")
	flags.StringVar(&options.Identity.ResourceMetadataURL, "resource-metadata-url", "", "name this `URL` in each 401, as the resource_metadata of RFC 9728")
}

func addWebhook(flags *pflag.FlagSet, o *snapshot.WebhookOptions) {
	flags.StringVar(&o.ConfigFile, "authorization-webhook-config-file", "", "the webhook's URL and our credentials for it, a kubeconfig `FILE`")
	flagvalue.Choice(flags, &o.Version, "authorization-webhook-version", "", "the version of SubjectAccessReview to send", "v1beta1", "v1")
	flags.DurationVar(&o.AuthorizedTTL, "authorization-webhook-cache-authorized-ttl", webhook.DefaultAuthorizedTTL, "how long to cache the webhook's allows")
	flags.DurationVar(&o.UnauthorizedTTL, "authorization-webhook-cache-unauthorized-ttl", webhook.DefaultUnauthorizedTTL, "how long to cache its other answers")
}

func addCluster(flags *pflag.FlagSet, o *cluster.Options) {
	flags.StringVar(&o.Kubeconfig, "policy-kubeconfig", "", "also take policy from the cluster in this kubeconfig `FILE`")
	flags.BoolVar(&o.InCluster, "policy-in-cluster", false, "also take policy from the cluster that this pod runs in")
	flags.StringVar(&o.BindingSelector, "policy-binding-selector", "", "take only the cluster's bindings that match this label `SELECTOR`")
	flags.BoolVar(&o.CRDs, "policy-crds", false, "also take the cluster's Teams, Grants, DenyRules and RouteMaps")
	flags.StringVar(&o.RootNamespace, "policy-root-namespace", "", "the cluster's `NAMESPACE` whose Grants, DenyRules and RouteMaps are the platform's")
}
