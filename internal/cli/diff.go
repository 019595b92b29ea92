package cli

import (
	"fmt"
	"html"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
	"github.com/kube-extauthz/kube-extauthz/internal/policy/settings"
	"github.com/kube-extauthz/kube-extauthz/internal/server/heap"
	"github.com/kube-extauthz/kube-extauthz/internal/tools/diff"
)

const formatMarkdown = "markdown"

func diffCommand() *cobra.Command {
	var o offline
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "List the access gained and lost between two policy trees",
		Long: "List the access gained and lost between two policy trees, and the routes, Teams and credentials that changed.\n\n" +
			"A relative path in a flag, such as --routes, --teams or --token-auth-file, is looked for in each tree.\n" +
			"Without --routes, a RouteMap among a tree's manifests is used. Both sides get every --policy.",
		Example: "  kube-extauthz diff main/policy branch/policy -o markdown",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, trees []string) error {
			defer heap.Tune(false)()
			before, after, err := loadTrees(cmd, o, trees)
			if err != nil {
				return err
			}
			printWarnings(cmd, warningsOfBoth(before, after))
			done := showProgress(cmd, func() string { return "comparing" })
			d := diff.Between(before.Table, after.Table)
			done()
			d.Other = append(d.Other, uncompared(cmd.Flags(), trees[0], trees[1])...)
			if before.empty && after.empty && d.Empty() {
				return errNoPolicy
			}
			return answer(cmd, o.format, d, d.Empty(), func(r *report) {
				if o.format == formatMarkdown {
					r.markdownDiff(d)
				} else {
					r.textDiff(d)
				}
			})
		},
	}
	cmd.Flags().SortFlags = false
	flagvalue.Choice(cmd.Flags(), &o.format, "output", "o", "the output format", "text", formatJSON, formatMarkdown)
	o.addPolicyFlags(cmd.Flags())
	o.addTeamFlag(cmd)
	settings.AddIdentity(cmd.Flags(), &o.options.Identity)
	return cmd
}

// ofTeam names something with its team, if it has one.
func ofTeam(text, team string) string {
	if team == "" {
		return text
	}
	return text + " (team " + team + ")"
}

func (r *report) textDiff(d *diff.Difference) {
	for _, change := range d.Teams {
		r.linef("Team %s, %s", change.Team, strings.TrimSpace(change.Part+" "+change.Change))
		r.beforeAndAfter(change.Before, change.After)
	}
	for i, change := range d.Access {
		if i == 0 || change.Subject != d.Access[i-1].Subject {
			r.linef("%s", change.Subject)
		}
		sign := "-"
		if change.Gained {
			sign = "+"
		}
		r.linef("  %s %s %s", sign, strings.Join(change.Verbs, ","), ofTeam(change.Object(), change.Team))
	}
	for _, change := range d.Routes {
		r.linef("Route %s, %s", ofTeam(change.Route, change.Team), change.Summary())
		r.beforeAndAfter(change.Before, change.After)
	}
	for _, change := range d.Terms {
		r.linef("%s, %s", ofTeam(change.Object, change.Team), strings.TrimSpace(change.Part+" "+change.Change))
		r.beforeAndAfter(change.Before, change.After)
	}
	for _, change := range d.Credentials {
		r.linef("%s, %s", change.Credential, change.Change)
		r.beforeAndAfter(change.Before, change.After)
	}
	for _, note := range d.Other {
		r.linef("Also: %s", note)
	}
}

func (r *report) beforeAndAfter(before, after string) {
	if before != "" {
		r.linef("  - %s", before)
	}
	if after != "" {
		r.linef("  + %s", after)
	}
}

// markdownCode keeps a name from being read as markup, a link, a mention or the end of a cell.
func markdownCode(text string) string {
	if text == "" {
		return ""
	}
	var escaped strings.Builder
	for _, c := range html.EscapeString(quote.Printable(text)) {
		if strings.ContainsRune("|`*_[]\\~@$!", c) {
			fmt.Fprintf(&escaped, "&#%d;", c)
		} else {
			escaped.WriteRune(c)
		}
	}
	return "<code>" + escaped.String() + "</code>"
}

func (r *report) markdownDiff(d *diff.Difference) {
	r.linef("## Policy changes")
	if d.Empty() {
		r.linef("\nNo answer changes.")
	}
	if len(d.Teams) > 0 {
		r.linef("\n| Team | Change | Before | After |\n| --- | --- | --- | --- |")
	}
	for _, change := range d.Teams {
		r.linef("| %s | %s | %s | %s |", markdownCode(change.Team), strings.TrimSpace(change.Part+" "+change.Change), markdownCode(change.Before), markdownCode(change.After))
	}
	if len(d.Access) > 0 {
		r.linef("\n| Subject | Change | Verbs | On |\n| --- | --- | --- | --- |")
	}
	for _, change := range d.Access {
		verb := "loses"
		if change.Gained {
			verb = "**gains**"
		}
		r.linef("| %s | %s | %s | %s |", markdownCode(change.Subject), verb, markdownCode(strings.Join(change.Verbs, ", ")), markdownCode(ofTeam(change.Object(), change.Team)))
	}
	if len(d.Routes) > 0 {
		r.linef("\n| Route | Change | Before | After |\n| --- | --- | --- | --- |")
	}
	for _, change := range d.Routes {
		r.linef("| %s | %s | %s | %s |", markdownCode(ofTeam(change.Route, change.Team)), markdownCode(change.Summary()), markdownCode(change.Before), markdownCode(change.After))
	}
	if len(d.Terms)+len(d.Credentials) > 0 {
		r.linef("\n| Object | Change | Before | After |\n| --- | --- | --- | --- |")
	}
	for _, change := range d.Terms {
		r.linef("| %s | %s | %s | %s |", markdownCode(ofTeam(change.Object, change.Team)), strings.TrimSpace(change.Part+" "+change.Change), markdownCode(change.Before), markdownCode(change.After))
	}
	for _, change := range d.Credentials {
		r.linef("| %s | %s | %s | %s |", markdownCode(change.Credential), change.Change, markdownCode(change.Before), markdownCode(change.After))
	}
	for _, note := range d.Other {
		r.linef("\n- %s", markdownCode(note))
	}
}
