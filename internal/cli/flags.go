package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
)

const environmentPrefix = "KUBE_EXTAUTHZ_"

// readEnvironment sets each flag that the command line left alone.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := environmentPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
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
			err := settings.CheckValue(flag, value)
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

// octalMode is a flag that holds permission bits.
type octalMode fs.FileMode

func (m *octalMode) Type() string   { return "mode" }
func (m *octalMode) String() string { return strconv.FormatUint(uint64(*m), 8) }

func (m *octalMode) Set(text string) error {
	bits, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return errors.New("expected octal permissions, such as 0660")
	}
	*m = octalMode(bits)
	return nil
}
