package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/routes"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/bootstrap"
)

func envoyConfigCommand() *cobra.Command {
	var o bootstrap.Options
	cmd := &cobra.Command{
		Use:   "envoy-config [-- FLAGS OF THE MODULE]",
		Short: "Print a bootstrap for Envoy",
		Long: "Print a bootstrap for Envoy.\n\n" +
			"With --routes, Envoy holds a request's body only where a route reads it, and other uploads stream.\n" +
			`For a shape with the module, the flags of "serve" follow "--".`,
		Example: "  kube-extauthz envoy-config --upstream 127.0.0.1:3000 --routes authz/routes.yaml > envoy.yaml\n" +
			"  kube-extauthz envoy-config --shape module --routes authz/routes.yaml -- --policy=authz/policy --api-keys=authz/keys",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("%q is no flag: name a shape with --shape", args[0])
			}
			return checkModuleFlags(args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.Routes, err = loadRoutes(cmd, o.RoutePaths); err != nil {
				return err
			}
			o.ModuleFlags = args
			text, err := bootstrap.Generate(o)
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flagvalue.Choice(flags, &o.Shape, "shape", "", "the kind of deployment", bootstrap.Shapes()...)
	flags.StringVar(&o.Upstream, "upstream", "", "the service to protect, as `HOST:PORT` (default: by the shape, mostly 127.0.0.1:8080)")
	flags.StringVar(&o.Listen, "listen", "", "where Envoy listens, as `IP:PORT` (default: 0.0.0.0:8000, or 0.0.0.0:8443 with TLS)")
	flags.StringArrayVar(&o.RoutePaths, "routes", nil, "a route map, a directory of them, or preset:NAME; repeatable (`PATH`)")
	flags.StringVar(&o.Server, "server", "", "the `ADDRESS` of kube-extauthz, as unix:PATH or HOST:PORT (default: by the shape, mostly unix:/run/kube-extauthz/grpc.sock)")
	flags.BoolVar(&o.HTTP2, "upstream-http2", false, "speak HTTP/2 to the service, as gRPC needs")
	flags.BoolVar(&o.MethodInBody, "method-in-body", false, "also hold each POST whose body could override its method, as in Rails and Laravel")
	return cmd
}

// checkModuleFlags finds a mistyped flag now, and not when Envoy starts. It reads no file: they may be on another machine.
func checkModuleFlags(args []string) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	new(serving.Settings).AddFlags(flags, "", "")
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is no flag", flags.Arg(0))
	}
	if err == nil {
		err = settings.CheckArgs(flags, args)
	}
	if err != nil {
		return fmt.Errorf("the module's flags: %w\nSee %q", err, "kube-extauthz serve --help")
	}
	return nil
}

// loadRoutes returns nil for no paths.
func loadRoutes(cmd *cobra.Command, paths []string) (m *routes.Map, err error) {
	if len(paths) == 0 {
		return m, nil
	}
	var o offline
	o.addPolicyFlags(pflag.NewFlagSet("", pflag.ContinueOnError)) // For their defaults.
	o.options.Routes = paths
	policy, err := o.loadForLog(cmd)
	if err != nil {
		return nil, err
	}
	return policy.Routes, nil
}
