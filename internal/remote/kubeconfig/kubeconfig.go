// Package kubeconfig reads how to reach a server: from a kubeconfig file, or
// from the service account of the pod that we run in.
//
// Every file goes through a files.Reader, so a rotated credential causes a
// reload. No message quotes a credential.
package kubeconfig

import (
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Connection is a server, with the credentials for it.
type Connection struct {
	// Config holds the content of its files and not their names, so a client
	// made from it reads none and watches none.
	Config *rest.Config
	// Digest changes whenever Config does.
	Digest files.Digest
}

// Load reads a kubeconfig's current context. It returns nil only after
// reporting an error.
func Load(reader *files.Reader, path string, problems *problem.List) *Connection {
	l := newLoader(reader, path, problems)
	text := l.read(path, "the kubeconfig")
	if l.failed {
		return nil
	}
	file, err := clientcmd.Load(text)
	if err != nil {
		*problems = append(*problems, diagnose(path, text))
		return nil
	}
	cluster, user := l.current(file)
	if l.failed {
		return nil
	}
	l.checkURLs(cluster)
	l.inline(&cluster.CertificateAuthority, &cluster.CertificateAuthorityData, "certificate-authority")
	l.inlineUser(user)
	if l.failed {
		return nil
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		l.errorf("%v", err)
		return nil
	}
	if !rest.IsConfigTransportTLS(*config) && hasCredential(user) {
		l.warnf("the server is not https, so the user's credentials are not sent")
	}
	return l.finish(config)
}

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

// current picks the entries as client-go does, to which a missing name is "".
func (l *loader) current(file *clientcmdapi.Config) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {
	context := file.Contexts[file.CurrentContext]
	if context == nil && file.CurrentContext != "" {
		l.errorf("current-context: there is no context %q", file.CurrentContext)
		return nil, nil
	}
	if context == nil {
		context = clientcmdapi.NewContext()
	}
	cluster := file.Clusters[context.Cluster]
	if cluster == nil && file.CurrentContext == "" {
		l.errorf("current-context is required: name the context to use")
	} else if cluster == nil {
		l.errorf("context %q: there is no cluster %q", file.CurrentContext, context.Cluster)
	}
	user := file.AuthInfos[context.AuthInfo]
	if user == nil {
		if context.AuthInfo != "" {
			l.warnf("context %q: there is no user %q, so no credentials are sent", file.CurrentContext, context.AuthInfo)
		}
		user = clientcmdapi.NewAuthInfo()
	}
	return cluster, user
}

// checkURLs comes before client-go, whose errors quote a URL with its password.
func (l *loader) checkURLs(cluster *clientcmdapi.Cluster) {
	server, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: cluster.Server})
	if cluster.Server == "" || err != nil || server.Scheme != "http" && server.Scheme != "https" {
		l.errorf("server: expected a URL, such as https://authz.example.com/authorize")
	}
	if cluster.ProxyURL == "" {
		return
	}
	proxy, err := url.Parse(cluster.ProxyURL)
	if err != nil || proxy.Scheme != "http" && proxy.Scheme != "https" && proxy.Scheme != "socks5" {
		l.errorf("proxy-url: expected an http, https or socks5 URL")
	}
}

func (l *loader) inlineUser(user *clientcmdapi.AuthInfo) {
	l.inline(&user.ClientCertificate, &user.ClientCertificateData, "client-certificate")
	l.inline(&user.ClientKey, &user.ClientKeyData, "client-key")
	if user.TokenFile != "" {
		// As in client-go, the file wins over a token beside it.
		user.Token = strings.TrimSpace(string(l.read(l.resolve(user.TokenFile), "the tokenFile of "+l.origin)))
		user.TokenFile = ""
	}
	if exec := user.Exec; exec != nil {
		exec.StdinUnavailable = true
		if strings.ContainsRune(exec.Command, filepath.Separator) {
			command, err := filepath.Abs(l.resolve(exec.Command))
			if err != nil {
				l.errorf("exec: %v", err)
			}
			exec.Command = command
		}
	}
}

// inline replaces the name of a file by its content.
func (l *loader) inline(name *string, data *[]byte, key string) {
	switch {
	case *name == "":
	case len(*data) > 0:
		l.errorf("%s and %s-data are both given: remove one", key, key)
	default:
		*data, *name = l.read(l.resolve(*name), "the "+key+" of "+l.origin), ""
	}
}

func (l *loader) resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(l.origin), name)
}

func hasCredential(user *clientcmdapi.AuthInfo) bool {
	return user.Token != "" || user.Username != "" || len(user.ClientCertificateData) > 0 || user.Exec != nil
}
