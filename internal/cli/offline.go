package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/kube/builtin"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/analysis"
)

// offline is what the commands that read a policy have in common.
type offline struct {
	options snapshot.Options
	format  string
}

func (o *offline) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	addOutputFlag(cmd.Flags(), &o.format)
	settings.AddPolicy(cmd.Flags(), &o.options)
}

// loadAsIs returns the policy even if it has errors. Its connections close when ctx ends, as the command does.
func loadAsIs(ctx context.Context, options snapshot.Options) (*analysis.Policy, error) {
	builder, err := snapshot.NewBuilder(options)
	if err != nil {
		return nil, err
	}
	s, err := builder.Load(ctx)
	context.AfterFunc(ctx, builder.Close)
	if err != nil {
		return nil, err
	}
	return analysis.New(s), nil
}

func loadPolicy(ctx context.Context, options snapshot.Options) (*analysis.Policy, error) {
	policy, err := loadAsIs(ctx, options)
	if err != nil {
		return nil, err
	}
	return policy, policy.Err()
}

// requirePolicy keeps a forgotten flag from passing for a clean policy, or for a no.
func (o *offline) requirePolicy(cmd *cobra.Command, _ []string) error {
	if len(o.options.Policy.Paths) == 0 && !o.options.Cluster.Enabled() && o.options.Routes == "" && o.options.Identity.APIKeys == "" &&
		!cmd.Flags().Changed("authorization-mode") && o.options.Policy.ConfigFile == "" {
		return errors.New("no policy to read: give --policy PATH")
	}
	return nil
}

// impersonation is kubectl's --as and --as-group.
type impersonation struct {
	name   string
	groups []string
}

func (i *impersonation) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&i.name, "as", "", "the `USER` to ask about, such as system:serviceaccount:NAMESPACE:NAME or system:anonymous")
	flags.StringArrayVar(&i.groups, "as-group", nil, "a `GROUP` of that user; repeatable")
}

func (i *impersonation) user() (attributes.User, error) {
	if i.name == "" {
		return attributes.User{}, errors.New("say whom to ask about: --as USER")
	}
	return builtin.Impersonated(attributes.User{Name: i.name, Groups: i.groups}), nil
}

// questionFlags go with the arguments VERB RESOURCE.
type questionFlags struct {
	namespace, subresource string
	allNamespaces          bool
}

func (q *questionFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&q.namespace, "namespace", "n", "", "the namespace; without one the question is cluster-wide")
	cmd.Flags().BoolVarP(&q.allNamespaces, "all-namespaces", "A", false, "the same as no --namespace")
	cmd.Flags().StringVar(&q.subresource, "subresource", "", "a subresource, such as log or scale")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
}

// question also warns of the usual slips, which would otherwise pass for a no.
func (q *questionFlags) question(cmd *cobra.Command, policy *analysis.Policy, args []string) (attributes.Attributes, error) {
	a, err := analysis.ParseQuestion(args[0], args[1], q.subresource, q.namespace)
	if hint := policy.Hint(&a); err == nil && hint != "" {
		cmd.PrintErrln("warning: " + printable(hint))
	}
	return a, err
}
