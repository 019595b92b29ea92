package cli

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/files"
)

// flagForFile tells which flag the server would read a file with, by its name and its text.
var flagForFile = []struct {
	name, text *regexp.Regexp
	flag       string
}{
	{regexp.MustCompile(`(?i)\.csv$`), regexp.MustCompile(`,`), "--token-auth-file"},
	{regexp.MustCompile(`(?i)\.(pem|crt|pub)$`), regexp.MustCompile(`BEGIN (CERTIFICATE|.*PUBLIC KEY)`), "--client-ca-file"},
	{regexp.MustCompile(`(?i)\.(ya?ml|json)$`), regexp.MustCompile(`kind"?: *"?AuthenticationConfiguration`), "--authentication-config"},
	{regexp.MustCompile(`(?i)\.(ya?ml|json)$`), regexp.MustCompile(`kind"?: *"?AuthorizationConfiguration`), "--authorization-config"},
}

// maxSniffedBytes is above any of those files, and keeps large manifests from being read twice.
const maxSniffedBytes = 4 << 20

// uncompared names the files that differ between two trees and give access, but that no flag names.
// Without it, a new token would pass for no change.
func uncompared(flags *pflag.FlagSet, before, after string) (notes []string) {
	var given string
	flags.Visit(func(flag *pflag.Flag) { given += flag.Value.String() + "\n" })
	old, next := filesIn(before), filesIn(after)
	both := maps.Clone(old)
	maps.Copy(both, next)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		for _, kind := range flagForFile {
			if !kind.name.MatchString(name) || strings.Contains(given, name) {
				continue
			}
			if a, b := sniff(old[name]), sniff(next[name]); !bytes.Equal(a, b) && (kind.text.Match(a) || kind.text.Match(b)) {
				notes = append(notes, fmt.Sprintf("%s changed, and was not compared: name it as the server does, as with %s %[1]s", name, kind.flag))
			}
		}
	}
	return notes
}

// filesIn gives the path of each file by its name within a tree. A single file or a pipe has none.
func filesIn(tree string) map[string]string {
	byName := map[string]string{}
	if files.IsPipe(tree) {
		return byName
	}
	reader := files.NewReader()
	paths := reader.Others(tree)
	for _, file := range reader.Tree(tree) {
		paths = append(paths, file.Path)
	}
	for _, path := range paths {
		if name, err := filepath.Rel(tree, path); err == nil && name != "." {
			byName[name] = path
		}
	}
	return byName
}

func sniff(path string) []byte {
	if file := files.Find(path); path != "" && file.Size() <= maxSniffedBytes {
		text, _ := file.Text() // What cannot be read is no file of the server's.
		return text
	}
	return nil
}
