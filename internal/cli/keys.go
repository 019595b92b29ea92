package cli

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/credential"
	"github.com/kube-extauthz/kube-extauthz/internal/format/document"
	"github.com/kube-extauthz/kube-extauthz/internal/format/instant"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/source/manifest"
)

func keysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Work with API keys",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(createKeyCommand())
	return cmd
}

type keyOptions struct {
	user, expires, dir, format string
	groups                     []string
}

// newKey is all that there ever is of a token: nothing keeps it.
type newKey struct {
	Token    string `json:"token"`
	Manifest string `json:"manifest"`
	File     string `json:"file,omitempty"`
}

type keyManifest struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct{ Name string }
	Spec       struct {
		SHA256, User string
		Groups       []string `yaml:",omitempty"`
		Expires      string   `yaml:",omitempty"`
	}
}

func createKeyCommand() *cobra.Command {
	var o keyOptions
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a random token, and the APIKey manifest that holds its hash",
		Long: "Make a random token, and the APIKey manifest that holds its hash. The token is shown only once.\n\n" +
			"With --output-dir, standard output is the token. Without it, standard output is the manifest, and the token goes to standard error.",
		Example: "  token=$(kube-extauthz keys create release-bot --group deployers --expires 90d --output-dir keys)",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := o.create(args[0])
			switch {
			case err != nil:
			case o.format == formatJSON:
				err = printJSON(cmd.OutOrStdout(), key)
			case key.File != "":
				cmd.PrintErrln("wrote " + quote.Printable(key.File) + "\nThe key is shown only this once. It may do what its user or groups are bound to. To revoke it, delete the file.")
				_, err = fmt.Fprintln(cmd.OutOrStdout(), key.Token)
			default:
				// With the marker, ">> keys.yaml" adds a document.
				_, err = fmt.Fprint(cmd.OutOrStdout(), "---\n"+key.Manifest)
				cmd.PrintErrln("token: " + key.Token)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.user, "user", "", "the `USER` whom the key stands for (default: NAME)")
	flags.StringArrayVar(&o.groups, "group", nil, "a `GROUP` of that user; repeatable")
	flags.StringVar(&o.expires, "expires", "", "`WHEN` the key stops working: 90d, 12h or 2027-06-30T00:00:00Z (default: never)")
	flags.StringVar(&o.dir, "output-dir", "", "write the manifest as NAME.yaml in this `DIR`")
	addOutputFlag(flags, &o.format)
	return cmd
}

func (o *keyOptions) create(name string) (newKey, error) {
	key := newKey{Token: credential.APIKeyPrefix + rand.Text()}
	if !utf8.ValidString(name + " " + o.user + " " + strings.Join(o.groups, " ")) {
		return key, errors.New("the name, the user and the groups must be UTF-8")
	}
	object := keyManifest{APIVersion: document.OwnAPIVersion, Kind: "APIKey"}
	object.Metadata.Name = name
	object.Spec.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(key.Token)))
	object.Spec.User, object.Spec.Groups = cmp.Or(o.user, name), o.groups
	if o.expires != "" {
		when, err := parseExpiry(o.expires)
		if err != nil {
			return key, err
		}
		object.Spec.Expires = when.UTC().Format(time.RFC3339)
	}
	key.Manifest = document.Format(object)
	if problems := new(manifest.Loader).Parse("", []byte(key.Manifest)).Problems; len(problems) > 0 {
		return key, errors.New(problems[0].Message)
	}
	if o.dir == "" {
		return key, nil
	}
	if strings.HasPrefix(name, ".") {
		return key, errors.New("the server skips a file whose name starts with a dot: choose another name")
	}
	key.File = filepath.Join(o.dir, name+".yaml")
	return key, writeNew(key.File, key.Manifest)
}

func parseExpiry(text string) (time.Time, error) {
	when, err := instant.Parse(text)
	if days, notNumber := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); notNumber == nil && strings.HasSuffix(text, "d") {
		when, err = time.Now().AddDate(0, 0, int(days)), nil
	} else if lifetime, notDuration := time.ParseDuration(text); notDuration == nil {
		when, err = time.Now().Add(lifetime), nil
	}
	switch {
	case errors.Is(err, instant.ErrNoTime):
		return when, fmt.Errorf("--expires: %q is neither a lifetime, such as 90d or 12h, nor a time, such as 2027-06-30T00:00:00Z", text)
	case err != nil:
		return when, fmt.Errorf("--expires: %w", err)
	case !when.After(time.Now()):
		return when, fmt.Errorf("--expires: %s is not in the future", text)
	}
	return when, nil
}

// writeNew replaces no file: that would revoke the key in it.
func writeNew(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists: remove it, or give the new key another NAME and the same --user", path)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
