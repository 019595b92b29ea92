package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/access"
	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/up"
)

const usualListen = "127.0.0.1:8000"

func upCommand() *cobra.Command {
	var o up.Options
	var server serving.Settings
	cmd := &cobra.Command{
		Use:   "up DIR [FLAGS OF SERVE]",
		Short: "Run Envoy and kube-extauthz before the service of a folder that init wrote",
		Long: "Run Envoy and kube-extauthz before the service of a folder that \"init --upstream\" wrote, until it is stopped.\n\n" +
			"Envoy comes from $ENVOY or PATH. It gets the module if it is 1.40 or later, and libkube_extauthz.so is in\n" +
			"$ENVOY_DYNAMIC_MODULES_SEARCH_PATH or beside this program. Otherwise it asks the server on a private socket.\n\n" +
			"The flags of \"serve\" for policy, identity and logs work here too. --policy adds to the folder's policy, while\n" +
			"--routes and --api-keys replace the folder's.",
		Example: "  kube-extauthz up authz\n" +
			"  kube-extauthz up authz --listen 127.0.0.1:8001 --authentication-config authn.yaml",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Folder = starter.Folder(args[0])
			if err := addFolder(cmd.Flags(), o.Folder); err != nil {
				return err
			}
			// No fixed port, so that several can run at once.
			if err := errors.Join(setUnlessGiven(cmd.Flags(), "console-addr", "127.0.0.1:0"), setUnlessGiven(cmd.Flags(), "admin-addr", "")); err != nil {
				return err
			}
			if err := server.Check(); err != nil {
				return err
			}
			o.Load = func() (*access.Table, error) { return loadAsServed(server.Sources) }

			stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
			// A terminal that closes stops it too, except under nohup.
			if !signal.Ignored(syscall.SIGHUP) {
				stops = append(stops, syscall.SIGHUP)
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), stops...)
			defer stop()
			// A second signal ends the process at once.
			context.AfterFunc(ctx, stop)
			signal.Ignore(syscall.SIGPIPE)
			return up.Run(ctx, o, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.Listen, "listen", usualListen, "where Envoy listens, as `IP:PORT`")
	flags.BoolVar(&o.NoModule, "no-module", false, "run the server, even if the module is there")
	addServeFlags(flags, &server, &o.ServeFlags)
	return cmd
}

// loadAsServed reads the files, and opens no connection.
func loadAsServed(options snapshot.Options) (*access.Table, error) {
	options.Serves = true
	builder, err := snapshot.NewBuilder(options)
	if err != nil {
		return nil, err
	}
	defer builder.Close()
	built := builder.Build(files.NewReader())
	if err := built.Err(); err != nil {
		return nil, err
	}
	return access.New(built), nil
}

// addServeFlags adds them hidden, and notes in given each value that one gets.
func addServeFlags(to *pflag.FlagSet, server *serving.Settings, given *[]string) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	server.AddFlags(flags, "", "")
	flags.VisitAll(func(flag *pflag.Flag) {
		// These are about how a proxy reaches the server, and about the log that "up" reads.
		if strings.HasPrefix(flag.Name, "tls-") || strings.HasPrefix(flag.Name, "http-") ||
			slices.Contains([]string{"grpc-addr", "socket-mode", "whole-bodies", "shutdown-delay-duration", "log-level"}, flag.Name) {
			return
		}
		var value pflag.Value = notedValue{flag.Value, flags, flag.Name, given}
		if list, repeats := flag.Value.(pflag.SliceValue); repeats {
			value = notedList{value, list}
		}
		to.AddFlag(&pflag.Flag{Name: flag.Name, Value: value, NoOptDefVal: flag.NoOptDefVal, Hidden: true})
	})
}

// notedValue keeps the text that a flag was given, which not every kind of value can give back.
type notedValue struct {
	pflag.Value
	flags *pflag.FlagSet
	name  string
	given *[]string
}

func (v notedValue) Set(text string) error {
	*v.given = append(*v.given, "--"+v.name+"="+text)
	v.flags.Lookup(v.name).Changed = true
	return v.Value.Set(text)
}

type notedList struct {
	pflag.Value
	pflag.SliceValue
}
