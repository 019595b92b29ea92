package document

import (
	"math"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// Format returns a value as one YAML document, with each list or mapping of scalars on one line.
// It reads the same in kubectl's YAML 1.1.
func Format[T any](value T) string {
	text := dumpWith(value, yaml.WithUnicode(true))
	// The library writes invisible characters as they are, and a value could disguise itself with them.
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		return dumpWith(value, yaml.WithUnicode(false))
	}
	return text
}

func dumpWith[T any](value T, characters yaml.Option) string {
	text, err := yaml.Dump(value, yaml.WithV4Defaults(), characters,
		yaml.WithFlowSimpleCollections(), yaml.WithLineWidth(math.MaxInt32), yaml.WithQuotePreference(yaml.QuoteDouble))
	if err != nil {
		panic(err) // Only a type that YAML cannot hold fails, whatever its values.
	}
	return string(text)
}
