package cli

import (
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/engines/webhook"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
)

func addPolicyFlags(flags *pflag.FlagSet, options *snapshot.Options) {
	o := &options.Policy
	o.Given = flags.Changed
	flags.StringArrayVar(&o.Paths, "policy", nil, "a manifest file, or a directory tree of .yaml, .yml and .json files; repeatable (`PATH`)")
	flags.StringVar(&o.Namespace, "policy-namespace", "", "the namespace of objects and ServiceAccount subjects that name none")
	addClusterFlags(flags, &options.Cluster)
	listFlag(flags, &o.Modes, "authorization-mode", "the engines, in order: Node, RBAC, ABAC, Webhook, AlwaysAllow, AlwaysDeny", "Node", "RBAC")
	flags.StringVar(&o.ABACFile, "authorization-policy-file", "", "the ABAC policy `FILE`")
	addWebhookFlags(flags, &o.Webhook)
	flags.StringVar(&o.ConfigFile, "authorization-config", "", "an AuthorizationConfiguration `FILE`, in place of the mode and webhook flags")
	listFlag(flags, &o.PrivilegedGroups, "privileged-groups", "groups that are allowed everything; empty for none", "system:masters")
	flags.StringVar(&options.Routes, "routes", "", "a route map `FILE`, or preset:NAME; without one, every URL is read as Kubernetes'")
	flags.BoolVar(&options.Strict, "strict", false, "treat warnings about the policy as errors")
}

// addAnswerFlags are the rest of those that a revision covers, beside the flags for policy and identity.
func addAnswerFlags(flags *pflag.FlagSet, options *snapshot.Options) {
	flags.BoolVar(&options.DryRun, "dry-run", false, "decide and log, but let forbidden requests pass")
	flags.BoolVar(&options.WholeBodies, "whole-bodies", false, "the proxy never cuts a body short, so believe one that has no Content-Length")
}

func addWebhookFlags(flags *pflag.FlagSet, o *snapshot.WebhookOptions) {
	flags.StringVar(&o.ConfigFile, "authorization-webhook-config-file", "", "the webhook's URL and our credentials for it, a kubeconfig `FILE`")
	choiceFlag(flags, &o.Version, "authorization-webhook-version", "", "the version of SubjectAccessReview to send", "v1beta1", "v1")
	flags.DurationVar(&o.AuthorizedTTL, "authorization-webhook-cache-authorized-ttl", webhook.DefaultAuthorizedTTL, "how long to cache the webhook's allows")
	flags.DurationVar(&o.UnauthorizedTTL, "authorization-webhook-cache-unauthorized-ttl", webhook.DefaultUnauthorizedTTL, "how long to cache its other answers")
}
