package settings

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// EnvironmentPrefix starts the name of each flag's variable.
const EnvironmentPrefix = "KUBE_EXTAUTHZ_"

// ReadEnvironment sets each flag that the command line left alone.
func ReadEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := EnvironmentPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text, set := os.LookupEnv(name)
		if !set || flag.Changed || flag.Name == "help" {
			return
		}
		values := []string{text}
		// A variable cannot be repeated, so a repeatable flag takes a list.
		if flag.Value.Type() == "stringArray" {
			values = strings.Split(text, ",")
		}
		for _, value := range values {
			err := CheckValue(flag, value)
			if err == nil {
				err = flags.Set(flag.Name, value)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(errs...)
}
