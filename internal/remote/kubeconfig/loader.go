package kubeconfig

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash"

	"golang.org/x/net/http/httpguts"
	"k8s.io/client-go/rest"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// loader gathers the files of one connection.
type loader struct {
	reader *files.Reader
	// origin is the kubeconfig, or the service account's directory.
	origin   string
	content  hash.Hash
	problems *problem.List
	failed   bool
}

func newLoader(reader *files.Reader, origin string, problems *problem.List) *loader {
	l := &loader{reader: reader, origin: origin, content: sha256.New(), problems: problems}
	l.include([]byte(origin))
	return l
}

func (l *loader) include(text []byte) {
	l.content.Write(fmt.Appendf(nil, "%d:%s", len(text), text))
}

// read refuses an empty file: to client-go an empty CA means the system's
// roots, and an empty token means an anonymous call. No file is part of the
// revision, since each replica may have credentials of its own.
func (l *loader) read(path, what string) []byte {
	text, err := l.reader.Unversioned(path)
	if err != nil {
		l.problems.Errorf(problem.Position{File: path}, "%s: %v", what, err)
		l.failed = true
	} else if len(bytes.TrimSpace(text)) == 0 {
		l.problems.Errorf(problem.Position{File: path}, "%s is empty", what)
		l.failed = true
	}
	l.include(text)
	return text
}

func (l *loader) errorf(format string, args ...any) {
	l.problems.Errorf(problem.Position{File: l.origin}, format, args...)
	l.failed = true
}

func (l *loader) warnf(format string, args ...any) {
	l.problems.Warnf(problem.Position{File: l.origin}, format, args...)
}

// finish finds now what would otherwise fail every call.
func (l *loader) finish(config *rest.Config) *Connection {
	if !httpguts.ValidHeaderFieldValue(config.BearerToken) {
		l.errorf("the token holds a line break or a control character")
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		l.errorf("%v", err)
	}
	if l.failed {
		return nil
	}
	// Whom we ask does decide answers.
	l.reader.Include(sha256.Sum256(append([]byte(config.Host+"\n"), config.CAData...)))
	return &Connection{Config: config, Digest: files.Digest(l.content.Sum(nil))}
}
