// Package openapi makes a route map and roles from an OpenAPI 3 or Swagger 2 document.
// Where a route map cannot say what the document does, it asks for more.
package openapi

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// Options may all be left empty.
type Options struct {
	// APIGroup is that of every resource. By default it comes from the title.
	APIGroup string
	// NamespaceParameters are the path parameters whose value is the namespace.
	NamespaceParameters []string
	// WholePaths names each resource after all of its path, with "-" for each parameter.
	WholePaths bool
	// SharePermissions lets unrelated operations need one permission where their short names coincide.
	SharePermissions bool
	// AdminTags are tags of administrators' operations, beside those whose names say so.
	AdminTags []string
	// IncludeAdmin puts those operations in the reader and writer roles too.
	IncludeAdmin bool
	// Scopes gives each route the OAuth scopes of its operations.
	Scopes bool
	// BasePath replaces the paths of the document's servers, or its basePath.
	BasePath string
}

// Files are the texts of a route map, and of the ClusterRoles that go with it.
type Files struct{ Routes, Roles string }

// Generate reads a document. The result is fit for use only if it added no error to problems.
func Generate(file string, text []byte, options Options, problems *problem.List) Files {
	before := len(problems.Errors())
	failed := func() bool { return len(problems.Errors()) > before }
	documents := document.ParseFile(file, text, problems)
	if len(documents) != 1 && !failed() {
		problems.Errorf(problem.Position{File: file, Line: 1}, "expected one OpenAPI document, found %d", len(documents))
	}
	if failed() {
		return Files{}
	}
	root := documents[0]
	fields := root.Fields()
	r := reader{root: root, basePath: options.BasePath, places: map[string]map[string]document.Value{}}
	// Without quotes, 2.0 is a number, which a program that saves the file again may write as 2.
	switch version, old := fields.Get("openapi"), fields.Get("swagger").Quietly().FreeText(); {
	case strings.HasPrefix(version.FreeText(), "3."):
	case !version.Present() && (old == "2.0" || old == "2"):
		r.swagger = newSwagger(fields)
	default:
		version.Errorf(`expected "openapi: 3.x.y" or "swagger: '2.0'"`)
		return Files{}
	}
	title := fields.Get("info").Quietly().Fields().Get("title").FreeText()
	group := cmp.Or(options.APIGroup, groupFromTitle(title))
	if options.APIGroup == "" && strings.ContainsFunc(title, func(r rune) bool { return r > unicode.MaxASCII && unicode.In(r, unicode.Letter, unicode.Mark) }) {
		fields.Get("info").Warnf("the API group %q leaves out letters of the title, so another API may get it too: give one with --api-group", group)
	}
	if len(validation.IsDNS1123Subdomain(group)) > 0 {
		problems.Errorf(problem.Position{}, "the API group %q is not a DNS name in lower case, such as shop.example.com", group)
	}

	if options.Scopes {
		r.scopes = r.newScopeReader(fields)
	}
	operations := r.operations(fields)
	if len(operations) == 0 && !failed() {
		fields.Get("paths").Errorf("the document has no operations")
	}
	if failed() {
		return Files{}
	}
	names := newNamer(options, operations, fields.Get("paths"))
	names.warnOfNesting(operations)
	var adminTags map[string]bool
	if !options.IncludeAdmin {
		adminTags = setAdminApart(operations, options.AdminTags, fields.Get("paths"))
	}
	routes, needs := routesFor(operations, names)
	if !options.SharePermissions {
		separatePermissions(needs)
	}
	return Files{Routes: formatRoutes(routes, group), Roles: formatRoles(needs, adminTags, group)}
}

var titleWord = regexp.MustCompile(`[a-z0-9]+`)

// groupFromTitle adds a suffix, or the roles for an API titled "Apps" would grant Kubernetes' own.
func groupFromTitle(title string) string {
	name := strings.Join(titleWord.FindAllString(strings.ToLower(title), -1), "-")
	name = strings.TrimSuffix(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-")
	return cmp.Or(strings.TrimSuffix(name, "-api"), "untitled") + ".api"
}
