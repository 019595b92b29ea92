package kubeconfig

import (
	"net"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// ServiceAccountDir is where the kubelet mounts a pod's token and the cluster's CA.
const ServiceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// InCluster is the pod's own API server, with the service account that is
// mounted at dir. It returns nil only after reporting an error.
func InCluster(reader *files.Reader, dir string, problems *problem.List) *Connection {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		problems.Errorf(problem.Position{}, "not in a cluster: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be set")
		return nil
	}
	l := newLoader(reader, dir, problems)
	config := &rest.Config{Host: "https://" + net.JoinHostPort(host, port)}
	l.include([]byte(config.Host))
	config.BearerToken = strings.TrimSpace(string(l.read(filepath.Join(dir, "token"), "the service account's token")))
	config.CAData = l.read(filepath.Join(dir, "ca.crt"), "the cluster's CA")
	if l.failed {
		return nil
	}
	return l.finish(config)
}
