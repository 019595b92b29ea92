// Package flagvalue has the kinds of flag that pflag lacks.
package flagvalue

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/engines"
	"github.com/kube-extauthz/kube-extauthz/internal/format/problem"
)

// list is a repeatable, comma-separated flag. Spaces around an item are
// dropped, and an item in double quotes may hold commas.
type list struct {
	items *[]string
	set   bool
}

// ListType is the Type of a List.
const ListType = "list"

// List adds a flag that takes a list.
func List(flags *pflag.FlagSet, items *[]string, name, usage string, defaults ...string) {
	*items = defaults
	flags.Var(&list{items: items}, name, usage)
}

func (l *list) Type() string   { return ListType }
func (l *list) String() string { return strings.Join(*l.items, ",") }

// Quoted returns a flag's value so that no other reads the same.
func Quoted(flag *pflag.Flag) string {
	if l, ok := flag.Value.(*list); ok {
		return fmt.Sprintf("%q", *l.items)
	}
	return strconv.Quote(flag.Value.String())
}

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

// Choice adds a flag that takes one of some values. The first is its default.
func Choice(flags *pflag.FlagSet, value *string, name, shorthand, usage string, choices ...string) {
	*value = choices[0]
	flags.VarP(choice{value, choices}, name, shorthand, usage+": "+strings.Join(choices, ", "))
}

// Choices returns the values of a flag that has a fixed set of them, and else none.
func Choices(flag *pflag.Flag) []string {
	if _, ok := flag.Value.(version); ok {
		return versionNames()
	}
	c, _ := flag.Value.(choice)
	return c.choices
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

// Negated adds a flag that is on by default, and sets off.
func Negated(flags *pflag.FlagSet, off *bool, name, usage string) {
	flags.VarPF(negated{off}, name, "", usage).NoOptDefVal = "true"
}

// negated is a flag that is on by default, for an option whose zero value is that default.
type negated struct{ off *bool }

func (n negated) Type() string     { return "bool" }
func (n negated) IsBoolFlag() bool { return true }
func (n negated) String() string   { return strconv.FormatBool(!*n.off) }

func (n negated) Set(text string) error {
	on, err := strconv.ParseBool(text)
	*n.off = !on
	return err
}

// version is a flag that holds a release of Kubernetes.
type version struct{ *engines.KubernetesVersion }

func (v version) Type() string          { return "version" }
func (v version) Set(text string) error { return v.UnmarshalText([]byte(text)) }

// Version adds --emulated-version.
func Version(flags *pflag.FlagSet, value *engines.KubernetesVersion) {
	flags.Var(version{value}, "emulated-version", "the release of Kubernetes to answer as: "+strings.Join(versionNames(), ", "))
}

func versionNames() (names []string) {
	for _, v := range engines.KubernetesVersions() {
		names = append(names, v.String())
	}
	return names
}
