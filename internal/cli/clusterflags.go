package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/cluster"
)

func addClusterFlags(flags *pflag.FlagSet, o *cluster.Options) {
	flags.StringVar(&o.Kubeconfig, "policy-kubeconfig", "", "also take policy from the cluster in this kubeconfig `FILE`")
	flags.BoolVar(&o.InCluster, "policy-in-cluster", false, "also take policy from the cluster that this pod runs in")
	flags.StringVar(&o.BindingSelector, "policy-binding-selector", "", "take only the cluster's bindings that match this label `SELECTOR`")
}

// addStalenessFlag is for commands that go on following the cluster.
func addStalenessFlag(flags *pflag.FlagSet, o *cluster.Options) {
	flags.DurationVar(&o.MaxStaleness, "policy-max-staleness", 5*time.Minute, "answer 503 once the cluster has been out of reach for this long; 0 for never")
}
