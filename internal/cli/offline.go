package cli

import (
	"context"
	"errors"
	"net/netip"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/peer"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/hint"
)

// offline is what the commands that read a policy have in common.
type offline struct {
	options  snapshot.Options
	format   string
	occasion access.Occasion
}

func (o *offline) addFlags(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	addOutputFlag(cmd.Flags(), &o.format)
	o.addPolicyFlags(cmd.Flags())
}

func (o *offline) addPolicyFlags(flags *pflag.FlagSet) {
	flags.Func("at", "decide at this `TIME`, such as 2027-01-04T12:00:00Z, for Grants and deny rules that have a window", func(text string) (err error) {
		o.occasion.At, err = instant.Parse(text)
		return err
	})
	addAddressFlag(flags, &o.occasion.ClientAddress)
	settings.AddPolicy(flags, &o.options)
}

func addAddressFlag(flags *pflag.FlagSet, address *netip.Addr) {
	flags.Func("client-address", "the client's IP `ADDRESS`, for Grants and deny rules that depend on it", func(text string) (err error) {
		*address, err = peer.ParseAddress(text)
		return err
	})
}

// loadAsIs returns the policy even if it has errors.
func (o *offline) loadAsIs(cmd *cobra.Command) (*access.Table, error) {
	pipes := o.pipes(cmd)
	defer showProgress(cmd, func() string { return "loading the policy" })()
	policy, err := o.read(cmd.Context())
	if pipes.TookStdin() {
		cmd.SetIn(usedUp{})
	}
	if err != nil {
		return nil, err
	}
	warnOfUnreadTeams(cmd, &o.options, policy)
	return policy, o.checkTeam(policy)
}

// read leaves the policy's connections open until ctx ends, as the command does.
func (o *offline) read(ctx context.Context) (*access.Table, error) {
	options, team := o.options, o.options.Teams.Only
	options.Strict = options.Strict && team == "" // A team cannot mend the platform's warnings.
	builder, err := snapshot.NewBuilder(options)
	if err != nil {
		return nil, err
	}
	s, err := builder.Load(ctx)
	context.AfterFunc(ctx, builder.Close)
	if err != nil {
		return nil, err
	}
	if team != "" {
		keepToTeam(s, team, o.options.Strict)
	}
	policy := access.New(s).On(o.occasion)
	policy.OnlyTeam = team
	return policy, nil
}

func (o *offline) pipes(cmd *cobra.Command) *files.Pipes {
	if o.options.Pipes == nil {
		o.options.Pipes = &files.Pipes{Stdin: cmd.InOrStdin()}
	}
	return o.options.Pipes
}

// load is for a command whose answer would mean nothing without a policy.
func (o *offline) load(cmd *cobra.Command) (*access.Table, error) {
	policy, err := o.loadForLog(cmd)
	if err != nil {
		return nil, err
	}
	if o.foundNothing(policy) {
		return nil, errNoPolicy
	}
	warnOfOtherTeams(cmd, policy)
	return policy, nil
}

// loadForLog takes an empty policy, which is where a user of suggest starts.
func (o *offline) loadForLog(cmd *cobra.Command) (*access.Table, error) {
	policy, err := o.loadAsIs(cmd)
	if err != nil {
		return nil, err
	}
	if err := policy.Err(); err != nil {
		return nil, err
	}
	printWarnings(cmd, policy.Problems)
	return policy, nil
}

var errNoPolicy = errors.New("no policy found: the paths hold no object of a kind that is read")

// foundNothing tells that manifests were all that there was to read, and that none was of use.
func (o *offline) foundNothing(policy *access.Table) bool {
	p := &o.options.Policy
	return len(p.Paths) > 0 && policy.Loaded == 0 && !o.options.Cluster.Enabled() && !o.options.Identity.Given("api-keys") &&
		len(o.options.Routes) == 0 && p.ABACFile+p.ConfigFile+p.Webhook.ConfigFile == ""
}

// maxWarnings keeps the answer on the screen.
const maxWarnings = 20

// printWarnings is for those of a load, which may be about access that the answer lacks.
func printWarnings(cmd *cobra.Command, warnings problem.List) {
	warnings = warnings.Sorted()
	for _, warning := range warnings[:min(len(warnings), maxWarnings)] {
		cmd.PrintErrln(quote.Printable(warning.String()))
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		cmd.PrintErrf("warning: and %d more, which \"lint\" lists\n", more)
	}
}

// usedUp keeps a log on standard input from passing for an empty one.
type usedUp struct{}

func (usedUp) Read([]byte) (int, error) {
	return 0, errors.New("standard input holds the policy, so the log must be a file")
}

// requirePolicy keeps a forgotten flag from passing for a clean policy, or for a no.
func (o *offline) requirePolicy(cmd *cobra.Command, _ []string) error {
	if len(o.options.Policy.Paths) == 0 && !o.options.Cluster.Enabled() && len(o.options.Routes) == 0 && !o.options.Identity.Given("api-keys") &&
		!cmd.Flags().Changed("authorization-mode") && o.options.Policy.ConfigFile == "" {
		return errors.New("no policy to read: give --policy PATH")
	}
	return nil
}

// questionFlags go with the arguments VERB RESOURCE.
type questionFlags struct {
	namespace, subresource string
	allNamespaces          bool
}

func (q *questionFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&q.namespace, "namespace", "n", "", "the namespace; without one the question is cluster-wide")
	cmd.Flags().BoolVarP(&q.allNamespaces, "all-namespaces", "A", false, "the same as no --namespace; with --list, list each namespace")
	q.addSubresourceFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
}

func (q *questionFlags) addSubresourceFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&q.subresource, "subresource", "", "a subresource, such as log or scale")
}

// question also warns of the usual slips, which would otherwise pass for a no.
func (q *questionFlags) question(cmd *cobra.Command, policy *access.Table, args []string) (attributes.Attributes, error) {
	a, err := access.ParseQuestion(args[0], args[1], q.subresource, q.namespace)
	if text := hint.Learn(policy).Hint(&a); err == nil && text != "" {
		cmd.PrintErrln("warning: " + quote.Printable(text))
	}
	return a, err
}
