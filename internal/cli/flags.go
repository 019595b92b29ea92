package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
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
			values = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		}
		for _, value := range values {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(errs...)
}

// list is a repeatable, comma-separated flag. Spaces around an item are
// dropped, and an item in double quotes may hold commas.
type list struct {
	items *[]string
	set   bool
}

func listFlag(flags *pflag.FlagSet, items *[]string, name, usage string, defaults ...string) {
	*items = defaults
	flags.Var(&list{items: items}, name, usage)
}

func (l *list) Type() string   { return "list" }
func (l *list) String() string { return strings.Join(*l.items, ",") }

func (l *list) Set(text string) error {
	if !l.set {
		*l.items, l.set = nil, true
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace, reader.FieldsPerRecord = true, -1
	rows, err := reader.ReadAll()
	for _, item := range slices.Concat(rows...) {
		if item = strings.TrimSpace(item); item != "" {
			*l.items = append(*l.items, item)
		}
	}
	return err
}

// choice is a flag with a fixed set of values.
type choice struct {
	value   *string
	choices []string
}

// choiceFlag's default is the first choice.
func choiceFlag(flags *pflag.FlagSet, value *string, name, shorthand, usage string, choices ...string) {
	*value = choices[0]
	flags.VarP(choice{value, choices}, name, shorthand, usage+": "+strings.Join(choices, ", "))
}

func (c choice) Type() string   { return "string" }
func (c choice) String() string { return *c.value }

func (c choice) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return fmt.Errorf("unknown value%s", problem.Suggest(text, c.choices))
	}
	*c.value = text
	return nil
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
