// Package cli is reprise's command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that the process's arguments name, and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A second signal is left to end the process at once. The collection recovers from that.
	context.AfterFunc(ctx, stop)

	paceCollector()
	t := newTerminal(os.Stdout, os.Stderr)
	command, err := newRoot(t).ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	p, ok := errors.AsType[*problem](err)
	if !ok { // cobra's own errors are all of usage
		message, suggestion, _ := strings.Cut(err.Error(), "\n")
		p = usageProblem(errors.New(message), strings.Join(strings.Fields(suggestion), " "))
	}
	if p.status == exitUsage && p.hint == "" {
		p.hint = "see " + command.CommandPath() + " --help"
	}
	t.report(p)
	return p.status
}

func newRoot(t *terminal) *cobra.Command {
	root := &cobra.Command{
		Use:   "reprise",
		Short: "Record web pages, and replay them so that they do again what they did",
		Long: `reprise is a web archiving proxy. Recording, it writes what your browser loads to
WARC files, with the random and time values that each page draws. Replaying, it
answers from those files and gives each page the same values again.`,
		Example: `  reprise demo                          see it work, with no network
  reprise record news example.com       record in a browser that reprise opens
  reprise replay news example.com       replay it, with the site gone
  reprise verify news                   check that every page replays
  reprise ls news                       list what was recorded`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().Var(logFormat{t}, "log-format", "write progress and problems to stderr as `FORMAT`: text or json")
	root.SetVersionTemplate("reprise {{.Version}}\n")
	cobra.EnableCommandSorting = false
	root.AddCommand(demoCommand(t), recordCommand(t), replayCommand(t), openCommand(t), crawlCommand(t), verifyCommand(t), diffCommand(t), assessCommand(t),
		lsCommand(t), searchCommand(t), explainCommand(t), checkCommand(t), rmCommand(t), withholdCommand(t),
		importCommand(t), exportCommand(t), caCommand(t))
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// running adapts a command's work to cobra. Whatever it returns becomes a [*problem].
func running(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := work(command.Context(), args); err != nil {
			return problemOf(err)
		}
		return nil
	}
}

// takes checks a command's arguments: the named ones, and up to extra more.
func takes(extra int, names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		for i, name := range names {
			if i >= len(args) || args[i] == "" {
				return fmt.Errorf("%s is missing", name)
			}
		}
		if len(args)-len(names) > extra {
			return fmt.Errorf("there is an argument too many: %q", args[len(names)+extra])
		}
		return nil
	}
}

// completeCollection offers folders for the first argument, and nothing for the rest.
func completeCollection(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
