package policyrule

import (
	"cmp"
	"iter"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kube-extauthz/kube-extauthz/attributes"
)

// Subject is a user or a group. A ServiceAccount is the user that it acts as.
type Subject struct {
	Name  string
	Group bool
}

// SubjectOf reads a binding's subject. It returns false for one that can match nobody.
func SubjectOf(subject *rbacv1.Subject, defaultNamespace string) (Subject, bool) {
	// Kubernetes stores no such subject. It would match the "" of a caller that splits an empty list of groups.
	if subject.Name == "" {
		return Subject{}, false
	}
	switch subject.Kind {
	case rbacv1.UserKind:
		return Subject{Name: subject.Name}, true
	case rbacv1.GroupKind:
		return Subject{Name: subject.Name, Group: true}, true
	case rbacv1.ServiceAccountKind:
		namespace := cmp.Or(subject.Namespace, defaultNamespace)
		return Subject{Name: "system:serviceaccount:" + namespace + ":" + subject.Name}, namespace != ""
	}
	return Subject{}, false
}

// SubjectsOf yields the user, then each of its groups.
func SubjectsOf(user *attributes.User) iter.Seq[Subject] {
	return func(yield func(Subject) bool) {
		if !yield(Subject{Name: user.Name}) {
			return
		}
		for _, group := range user.Groups {
			if !yield(Subject{Name: group, Group: true}) {
				return
			}
		}
	}
}
