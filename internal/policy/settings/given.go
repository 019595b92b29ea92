package settings

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
)

// CheckArgs refuses a command line, which flags has parsed, if a value on it would be lost
// without a word: one that a repeated flag replaces, or an empty one, as an unset variable leaves.
func CheckArgs(flags *pflag.FlagSet, args []string) error {
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.SetOutput(io.Discard)
	again.AddFlagSet(flags)
	earlier := map[string]string{}
	return again.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if err := CheckValue(flag, value); err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
		for setting, value := range settingsOf(flag, value) {
			if first, twice := earlier[setting]; twice && first != value {
				return fmt.Errorf("--%s is given twice, and takes only one value: remove one", setting)
			}
			earlier[setting] = value
		}
		return nil
	})
}

// settingsOf returns what one use of a flag sets, so that a later use would replace it.
func settingsOf(flag *pflag.Flag, value string) map[string]string {
	settings := map[string]string{}
	_, adds := flag.Value.(pflag.SliceValue)
	switch kind := flag.Value.Type(); {
	case adds || kind == flagvalue.ListType || flag.Name == "property":
	case kind == "stringToString":
		for pair := range strings.SplitSeq(value, ",") {
			if key, value, ok := strings.Cut(pair, "="); ok {
				settings[flag.Name+" "+key] = value
			}
		}
	default:
		settings[flag.Name] = value
	}
	return settings
}

var errEmpty = errors.New("the value is empty, as when a variable is not set: give one, or leave the setting out")

// CheckValue refuses an empty value, which would otherwise pass for no limit, unless the flag is known to be safe with one.
func CheckValue(flag *pflag.Flag, value string) error {
	if flag.Value.Type() == flagvalue.ListType {
		value = strings.Trim(value, `", `)
	}
	if strings.TrimSpace(value) == "" && !mayBeEmpty(flag.Name) {
		return errEmpty
	}
	return nil
}

// mayBeEmpty knows the flags whose empty value lets nobody do more, and loses nothing.
func mayBeEmpty(name string) bool {
	return slices.Contains([]string{
		// No listener.
		"grpc-addr", "admin-addr", "http-addr", "review-addr", "console-addr",
		// Nobody is known or trusted in that way.
		"privileged-groups", "token-auth-file", "api-keys", "client-ca-file", "token-headers", "token-cookies", "system-issuers",
		"service-account-issuer", "authentication-token-webhook-config-file", "spiffe-trust-domains", "requestheader-allowed-names",
		// The empty text is a value like any other, or is refused with a better message.
		"requestheader-group-separator", "policy-namespace", "http-path-prefix", "resource-metadata-url", "authorization-mode",
		// Parts of a tool's question.
		"namespace", "subresource", "token", "host", "body", "principal", "certificate", "server-name", "ignore", "api-group", "base-path", "namespace-parameter",
	}, name)
}
