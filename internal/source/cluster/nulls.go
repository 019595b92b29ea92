package cluster

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// restoreNulls puts back each key without a value, which "kubectl apply" drops from the object but keeps in
// its annotation. The loader then refuses it as in a file: "expires:" from an unset variable must not mean never.
func restoreNulls(object *unstructured.Unstructured) {
	var applied map[string]any
	// Without a key, a DenyRule only denies more.
	if object.GetKind() != "DenyRule" && json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) == nil {
		delete(applied, "metadata")
		copyNulls(applied, object.Object)
	}
}

func copyNulls(applied, stored any) {
	switch from := applied.(type) {
	case map[string]any:
		to, isMap := stored.(map[string]any)
		for key, value := range from {
			if kept, found := to[key]; found {
				copyNulls(value, kept)
			} else if isMap && value == nil {
				to[key] = nil
			}
		}
	case []any:
		if to, isList := stored.([]any); isList && len(to) == len(from) {
			for i := range from {
				copyNulls(from[i], to[i])
			}
		}
	}
}
