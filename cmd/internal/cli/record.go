package cli

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/spf13/cobra"
)

type record struct {
	serving
	reaching
	only, ignore []string
	paused       bool
}

func recordCommand(t *terminal) *cobra.Command {
	r := &record{serving: serving{terminal: t}}
	command := &cobra.Command{
		Use:   "record COLLECTION [URL...]",
		Short: "Record what a browser loads",
		Long: `Runs a proxy that copies all that passes through it to COLLECTION, a folder of WARC
files, which is made if need be, or s3://bucket/prefix. With a URL it also opens a
browser that is set up to use it. Passwords, cookies and tokens reach the sites, but
not the files. The collection remembers each --allow-script.`,
		Example: `  reprise record news example.com
  reprise record news --open --browser firefox --only example.com
  reprise record news --filter easylist.txt --allow-script '||disqus.com^'
  reprise record fixtures --listen 127.0.0.1:0 --json --allow-private`,
		Args: takes(math.MaxInt, "COLLECTION"),
		RunE: running(r.run),
	}
	r.addFlags(command)
	flags := command.Flags()
	flags.StringSliceVar(&r.only, "only", nil, "keep only visits to `SITE`, and what they load")
	flags.StringSliceVar(&r.ignore, "ignore", nil, "let `HOST` pass without decrypting or keeping it")
	flags.BoolVar(&r.paused, "paused", false, "keep nothing until recording is resumed in the console")
	r.addWebFlags(command)
	r.addSecretFlags(command)
	r.addFileFlags(command)
	r.addOperatorFlags(command)
	return command
}

func (r *record) run(ctx context.Context, args []string) error {
	collection := args[0]
	if err := checkNotURL("record", collection); err != nil {
		return err
	}
	options, err := r.readFlags(collection, args[1:])
	if err != nil {
		return err
	}
	mode := proxy.RecordMode
	if r.paused {
		mode = proxy.PauseMode
	}
	recorder, err := proxy.Start(mode, proxy.ReplayOptions{Options: options.Options}, &options)
	if err != nil {
		return err
	}
	err = r.serving.run(ctx, recorder, collection)
	r.summarize(collection, r.tally.describe("capture", proxy.Recorded, proxy.Filtered, proxy.Failed, proxy.Unkept, proxy.Skipped, proxy.BrowserTraffic))
	return err
}

func (r *record) readFlags(collection string, typedURLs []string) (options proxy.RecordOptions, err error) {
	for _, typed := range typedURLs {
		urls, err := parseURL(typed)
		if err != nil {
			return options, err
		}
		r.urls = append(r.urls, urls[0])
	}
	only, onlyErr := parseHosts(r.only)
	ignore, ignoreErr := parseHosts(r.ignore)
	options, err = r.recordOptions(r.terminal, proxy.Options{}, r.urls)
	if err := cmp.Or(onlyErr, ignoreErr, err); err != nil {
		return options, err
	}
	for _, site := range only {
		options.Only = append(options.Only, strings.TrimPrefix(site, "www."))
	}
	addInfo(&options, "only", options.Only...)
	options.Options, err = r.options(collection)
	options.Ignore, options.KeepSecrets = ignore, r.keepSecrets
	return options, err
}

func (r *record) summarize(collection, counts string) {
	t := r.terminal
	t.setStatus("")
	t.say("\nRecorded %s.", counts)
	if r.tally.countOf(proxy.Recorded) == 0 {
		t.say("Nothing was kept. To record in a browser that is set up for it, run:\n  reprise record %s URL", shellWord(collection))
		return
	}
	kept, loggedIn := r.tally.listSites()
	t.say("Sites kept: %s", kept)
	if loggedIn != "" {
		t.say("Recorded while logged in: %s\n  What those pages showed is in the files. Look before you share them.", loggedIn)
	}
	next := "reprise replay " + shellWord(collection)
	if page := r.tally.firstPage; page != "" {
		next += " " + shellWord(page)
	}
	t.say("To replay it, run:\n  %s", next)
}
