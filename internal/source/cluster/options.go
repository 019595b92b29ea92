package cluster

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

const (
	// shortestWatch is the least timeout that the API can express.
	shortestWatch = time.Second
	longestWatch  = 30 * time.Second
	// watchesPerBound leaves room to lose a watch or two without going stale.
	watchesPerBound = 4
)

// Options say which cluster to read, and what of it.
type Options struct {
	Kubeconfig string
	InCluster  bool
	// ServiceAccountDir is where the pod's token is mounted. Empty means the usual place.
	ServiceAccountDir string
	// BindingSelector is a label selector for bindings. Roles are all read:
	// they grant nothing by themselves, and what a binding grants must not
	// depend on the selector.
	BindingSelector string
	// CRDs adds Teams, Grants, DenyRules and RouteMaps. Those in the RootNamespace are the platform's.
	CRDs          bool
	RootNamespace string
	// MaxStaleness is how old the state may be and still be used; 0 is any age.
	MaxStaleness time.Duration
	// EmulatedVersion decides which kinds are read, and is compared with the cluster's own.
	EmulatedVersion engines.KubernetesVersion
	// Reloaded, if set, is told of each load of the credentials, the first among them, and of its errors.
	Reloaded func(errs problem.List)
}

// Enabled tells whether the options name a cluster.
func (o *Options) Enabled() bool { return o.Kubeconfig != "" || o.InCluster }

// Validate checks the options. It reads no file.
func (o *Options) Validate() error {
	var errs []error
	if o.Kubeconfig != "" && o.InCluster {
		errs = append(errs, errors.New("give --policy-kubeconfig or --policy-in-cluster, not both"))
	}
	if _, err := labels.Parse(o.BindingSelector); err != nil {
		errs = append(errs, fmt.Errorf("--policy-binding-selector: %w", err))
	} else if o.BindingSelector != "" && !o.Enabled() {
		errs = append(errs, errors.New("--policy-binding-selector needs --policy-kubeconfig or --policy-in-cluster"))
	}
	if o.CRDs && !o.Enabled() {
		errs = append(errs, errors.New("--policy-crds needs --policy-kubeconfig or --policy-in-cluster"))
	}
	if o.RootNamespace != "" && !o.CRDs {
		errs = append(errs, errors.New("--policy-root-namespace needs --policy-crds"))
	} else if o.RootNamespace != "" && len(content.IsDNS1123Label(o.RootNamespace)) > 0 {
		errs = append(errs, fmt.Errorf("--policy-root-namespace: %q is not a valid namespace", o.RootNamespace))
	}
	if least := watchesPerBound * shortestWatch; o.MaxStaleness != 0 && o.MaxStaleness < least {
		errs = append(errs, fmt.Errorf("--policy-max-staleness must be at least %s, or 0 for no bound", least))
	}
	return errors.Join(errs...)
}

// period is how often the cluster is asked for a sign of life.
func (o *Options) period() time.Duration {
	if o.MaxStaleness == 0 {
		return longestWatch
	}
	return min((o.MaxStaleness / watchesPerBound).Truncate(time.Second), longestWatch)
}

// patience is how long a sign of life may be overdue.
func (o *Options) patience() time.Duration { return min(2*o.period(), 5*time.Second) }
