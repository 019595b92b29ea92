package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kube-extauthz/kube-extauthz/internal/format/flagvalue"
	"github.com/kube-extauthz/kube-extauthz/internal/format/quote"
)

// report is text for a person. Every string that it formats is made printable.
type report struct{ bytes.Buffer }

func (r *report) linef(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = quote.Printable(text)
		}
	}
	fmt.Fprintf(&r.Buffer, format+"\n", args...)
}

func (r *report) paragraph(starts bool) {
	if starts {
		r.WriteString("\n")
	}
}

func (r *report) table(indent string, rows [][]string) {
	var aligned bytes.Buffer
	columns := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = quote.Printable(row[i])
		}
		_, _ = io.WriteString(columns, strings.Join(row, "\t")+"\n") // A bytes.Buffer takes everything.
	}
	_ = columns.Flush()
	r.block(indent, aligned.String())
}

// block adds lines that are printable already.
func (r *report) block(indent, text string) {
	for line := range strings.Lines(text) {
		r.WriteString(strings.TrimRight(indent+line, " \n") + "\n")
	}
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// answer prints a command's result in the chosen format, and sets the exit code by yes.
func answer[T any](cmd *cobra.Command, format string, result T, yes bool, render func(*report)) (err error) {
	if format == formatJSON {
		err = printJSON(cmd.OutOrStdout(), result)
	} else {
		var text report
		render(&text)
		_, err = text.WriteTo(cmd.OutOrStdout())
	}
	if err == nil && !yes {
		return errNo
	}
	return err
}

const formatJSON = "json"

func addOutputFlag(flags *pflag.FlagSet, format *string) {
	flagvalue.Choice(flags, format, "output", "o", "the output format", "text", formatJSON)
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(quote.Visible{To: out})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
