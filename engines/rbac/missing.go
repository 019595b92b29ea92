package rbac

import (
	"errors"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
)

// maxMissingRoles is how many a reason names. kube-apiserver names them all.
const maxMissingRoles = 100

// missingRoles gathers the roles that a user's bindings refer to in vain, each once.
type missingRoles struct {
	seen     map[[2]string]bool
	messages []string
}

func (m *missingRoles) add(ref *rbacv1.RoleRef) {
	key := [2]string{ref.Kind, ref.Name}
	switch {
	case len(m.messages) > maxMissingRoles || m.seen[key]:
	case len(m.messages) == maxMissingRoles:
		m.messages = append(m.messages, "and more")
	default:
		if m.seen == nil {
			m.seen = map[[2]string]bool{}
		}
		m.seen[key] = true
		m.messages = append(m.messages, strings.ToLower(ref.Kind)+"."+rbacv1.GroupName+" "+strconv.Quote(ref.Name)+" not found")
	}
}

// reason is "RBAC: " and the text of err, which apimachinery would take quadratic time to write.
func (m *missingRoles) reason() string {
	switch len(m.messages) {
	case 0:
		return ""
	case 1:
		return "RBAC: " + m.messages[0]
	}
	return "RBAC: [" + strings.Join(m.messages, ", ") + "]"
}

// err is an aggregate, so that a Union lists its parts among the other engines' errors.
func (m *missingRoles) err() error {
	errs := make([]error, len(m.messages))
	for i, message := range m.messages {
		errs[i] = errors.New(message)
	}
	return utilerrors.NewAggregate(errs)
}
