package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/openapi"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/up"
)

// newFolder is all that there ever is of its keys: nothing keeps them.
type newFolder struct {
	Directory string   `json:"directory"`
	Files     []string `json:"files"`
	Keys      struct {
		Reader string `json:"reader"`
		Writer string `json:"writer"`
	} `json:"keys"`
}

func (o *initOptions) writeFolder(cmd *cobra.Command, dir string) (err error) {
	var service starter.Service
	if service.Upstream, err = bootstrap.ParseUpstream(o.upstream); err != nil {
		return fmt.Errorf("--upstream: %w", err)
	}
	if o.openAPI != "" {
		if service.API, err = readAPI(cmd, o.openAPI, openapi.Options{}); err != nil {
			return err
		}
	}
	reader, err := new(keyOptions).create(starter.Reader)
	if err != nil {
		return err
	}
	writer, err := new(keyOptions).create(starter.Writer)
	if err != nil {
		return err
	}
	service.ReaderKey, service.WriterKey = reader.Manifest, writer.Manifest

	result := newFolder{Directory: dir}
	result.Keys.Reader, result.Keys.Writer = reader.Token, writer.Token
	if result.Files, err = service.Write(cmd.Context(), dir); err != nil {
		return err
	}
	return answer(cmd, o.format, result, true, func(r *report) { r.folder(&result, &service) })
}

func (r *report) folder(result *newFolder, service *starter.Service) {
	folder := starter.Folder(result.Directory)
	dir, rbac := bootstrap.ShellWord(folder.Path("")), folder.Path(starter.RBACFile)
	roles := "The reader may GET, HEAD and OPTIONS any path, and the writer may change things too."
	if service.API != nil {
		roles = "The reader may call the API's operations that read, and the writer the others too. Other paths are refused."
	}
	r.linef("Wrote %s to %s, to protect %s.\n%s", plural(len(result.Files), "file"), result.Directory, service.Upstream.String(), roles)

	r.linef("\nTheir keys are shown only this once. Paste these lines where you will run curl:")
	r.linef("  export %s=%s", up.KeyVariable(starter.Reader), result.Keys.Reader)
	r.linef("  export %s=%s", up.KeyVariable(starter.Writer), result.Keys.Writer)

	next := "kube-extauthz up " + dir
	if usual, _ := bootstrap.ParseListen(usualListen); usual.Port == service.Upstream.Port {
		next += " --listen 127.0.0.1:8001"
	}
	r.linef("\nNext, put Envoy before the service:\n  %s", next)

	r.linef("\nLater, while that runs:")
	r.table("  ", [][]string{
		{"Add a caller", "kube-extauthz keys create NAME --output-dir " + bootstrap.ShellWord(folder.Path(starter.KeysDir))},
		{"", "and add NAME to a binding's subjects in " + rbac},
		{"Remove a caller", "delete its file in " + folder.Path(starter.KeysDir)},
		{"Limit a role", "edit its rules in " + rbac},
		{"Test the policy", "kube-extauthz test " + dir},
		{"Ask why", "kube-extauthz explain POST / --as reader --policy " + dir},
	})
}
