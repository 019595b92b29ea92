package inenvoy

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
	"github.com/kube-extauthz/kube-extauthz/internal/frontend/module"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/snapshot"
	"github.com/kube-extauthz/kube-extauthz/internal/server/serving"
)

// parsed are the flags of "serve". Its identity sources keep state, so it serves one start only.
type parsed struct {
	serving.Settings
	claimsKey string
}

func (p *Process) configure(text []byte) (module.Config, *parsed, error) {
	config, err := module.ParseConfig(text)
	if err != nil {
		return config, nil, err
	}
	given, err := p.parse(config.Flags)
	return config, given, err
}

func (p *Process) parse(args []string) (*parsed, error) {
	given := new(parsed)
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	given.AddFlags(flags, "", "")
	if err := flags.Parse(args); err != nil {
		return nil, fmt.Errorf("%w\nSee %q", err, "kube-extauthz serve --help")
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("flags: %q is no flag: write each as --name=value, and quote one that has a comma", flags.Arg(0))
	}
	if err := errors.Join(settings.CheckArgs(flags, args), settings.ReadEnvironment(flags), given.Check()); err != nil {
		return nil, err
	}
	// Envoy has drained before a service stops.
	given.ShutdownDelay = 0
	given.claimsKey = flags.Lookup("jwt-authn-metadata-key").Value.String()
	given.LogTo(p.log)
	return given, nil
}

// Validate is for "envoy --mode validate". It loads the files, and opens no listener, log or connection.
func (p *Process) Validate(text []byte) error {
	_, given, err := p.configure(text)
	if err != nil {
		return err
	}
	given.Sources.Serves = true
	builder, err := snapshot.NewBuilder(given.Sources)
	if err != nil {
		return err
	}
	defer builder.Close()
	built := builder.Build(files.NewReader())
	if built.Err() != nil {
		return built.Problems
	}
	if faults := built.Files.FoldersErr(); faults != nil {
		return faults
	}
	return nil
}
