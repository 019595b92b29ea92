package rbac

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// labelIndex finds the ClusterRoles that a selector could match, so that it is not tried on all.
type labelIndex struct {
	all     []*vertex
	byKey   map[string][]*vertex
	byLabel map[[2]string][]*vertex
}

func (x *labelIndex) add(v *vertex) {
	x.all = append(x.all, v)
	for key, value := range v.role.Labels {
		x.byKey[key] = append(x.byKey[key], v)
		x.byLabel[[2]string{key, value}] = append(x.byLabel[[2]string{key, value}], v)
	}
}

// candidates returns the roles that meet the selector's narrowest requirement.
func (x *labelIndex) candidates(selector labels.Selector) []*vertex {
	fewest, least := [][]*vertex{x.all}, len(x.all)
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		var lists [][]*vertex
		switch r.Operator() {
		case selection.Exists:
			lists = append(lists, x.byKey[r.Key()])
		case selection.Equals, selection.In:
			for _, value := range r.Values().List() {
				lists = append(lists, x.byLabel[[2]string{r.Key(), value}])
			}
		default:
			continue
		}
		count := 0
		for _, list := range lists {
			count += len(list)
		}
		if count < least {
			fewest, least = lists, count
		}
	}
	return slices.Concat(fewest...)
}

// link leads each aggregating role to its selectors, and each selector to the roles that it
// matches. Equal selectors are one vertex, so roles that all select each other take few edges.
func (g *aggregation) link(clusterRoles []*vertex) error {
	index := labelIndex{byKey: map[string][]*vertex{}, byLabel: map[[2]string][]*vertex{}}
	for _, v := range clusterRoles {
		index.add(v)
	}
	selectors := map[string]*vertex{}
	for _, v := range clusterRoles {
		for i := range v.role.Aggregates {
			selector, err := metav1.LabelSelectorAsSelector(&v.role.Aggregates[i])
			if err != nil {
				return fmt.Errorf("%s: %w", v.role.Source().Object, err)
			}
			key := selector.String()
			if selectors[key] == nil {
				candidates := index.candidates(selector)
				if g.steps += len(candidates); g.steps > maxAggregationSteps {
					return tooEntangled(v.role)
				}
				selectors[key] = &vertex{next: slices.Clone(slices.DeleteFunc(candidates, func(c *vertex) bool {
					return !selector.Matches(labels.Set(c.role.Labels))
				}))}
			}
			v.next = append(v.next, selectors[key])
		}
	}
	return nil
}
