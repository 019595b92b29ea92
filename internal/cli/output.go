package cli

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
)

const formatJSON = "json"

func addOutputFlag(flags *pflag.FlagSet, format *string) {
	settings.Choice(flags, format, "output", "o", "the output format", "text", formatJSON)
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printable keeps text from a policy or a request from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
