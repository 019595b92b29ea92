package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/attributes"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/starter"
)

// addFolder sets the flags that a folder stands for.
func addFolder(flags *pflag.FlagSet, folder starter.Folder) error {
	return errors.Join(
		flags.Set("policy", folder.Path(starter.PolicyDir)),
		setUnlessGiven(flags, "routes", folder.Path(starter.RoutesFile)),
		setUnlessGiven(flags, "api-keys", folder.Path(starter.KeysDir)),
	)
}

// setUnlessGiven passes over a flag that the command does not have.
func setUnlessGiven(flags *pflag.FlagSet, name, value string) error {
	if flag := flags.Lookup(name); flag == nil || flag.Changed {
		return nil
	}
	return flags.Set(name, value)
}

// takingFolders lets the tools take a folder that "init --upstream" wrote, in place of its flags.
func takingFolders(tools ...*cobra.Command) []*cobra.Command {
	for _, tool := range tools {
		tool.Long = describeFolders(tool)
		check, run := tool.PreRunE, tool.RunE
		tool.PreRunE = nil
		tool.RunE = func(cmd *cobra.Command, args []string) error {
			args, err := expandFolder(cmd, args)
			if err == nil && check != nil {
				err = check(cmd, args)
			}
			if err != nil {
				return err
			}
			return run(cmd, args)
		}
	}
	return tools
}

func takesPaths(cmd *cobra.Command) bool { return cmd.Name() == "lint" || cmd.Name() == "test" }

func describeFolders(tool *cobra.Command) string {
	text, how := tool.Long, "as --policy"
	if text == "" {
		text = tool.Short + "."
	}
	if takesPaths(tool) {
		how = "as the PATH"
	}
	return text + "\n\nA folder that \"init --upstream\" wrote needs no other flags: give it " + how + ", or run this inside it."
}

// expandFolder returns the arguments that are left.
func expandFolder(cmd *cobra.Command, args []string) ([]string, error) {
	flags := cmd.Flags()
	policy, _ := flags.Lookup("policy").Value.(pflag.SliceValue)
	paths := policy.GetSlice()
	isFolder := func(path string) bool { return starter.Folder(path).Exists() }
	namesAnother := slices.ContainsFunc([]string{"policy", "policy-kubeconfig", "policy-in-cluster", "authorization-mode", "authorization-config", "teams", "team"}, flags.Changed)

	var folder starter.Folder
	switch i := slices.IndexFunc(paths, isFolder); {
	case i >= 0:
		folder = starter.Folder(paths[i])
		if err := policy.Replace(slices.Delete(paths, i, i+1)); err != nil {
			return nil, err
		}
	case takesPaths(cmd) && len(args) == 1 && isFolder(args[0]):
		folder, args = starter.Folder(args[0]), nil
	case !namesAnother && isFolder(".") && (cmd.Name() != "lint" || len(args) == 0):
		folder = "."
	default:
		return args, nil
	}
	if cmd.Name() == "test" && len(args) == 0 {
		args = []string{folder.Path(starter.TestsFile)}
	}
	cmd.Annotations = map[string]string{folderAnnotation: string(folder)}
	return args, addFolder(flags, folder)
}

const folderAnnotation = "folder"

// noteKeyless is for users whom the policy allows something. After a key has been revoked, that alone would mislead.
func noteKeyless(cmd *cobra.Command, users ...string) {
	folder, given := cmd.Annotations[folderAnnotation]
	if !given {
		return
	}
	known := starter.Folder(folder).KeyHolders()
	for _, user := range slices.Compact(slices.Sorted(slices.Values(users))) {
		if user != attributes.Anonymous && !slices.Contains(known, user) {
			cmd.PrintErrln(quote.Printable("note: no key in " + starter.Folder(folder).Path(starter.KeysDir) + " stands for " + user +
				", whose requests get 401 unless they sign in another way"))
		}
	}
}
