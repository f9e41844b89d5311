package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

type replay struct {
	serving
	reaching
	at, visit                       string
	nativeClient, patch, failOnMiss bool
}

func replayCommand(t *terminal) *cobra.Command {
	r := &replay{serving: serving{terminal: t}}
	command := &cobra.Command{
		Use:   "replay COLLECTION [URL...]",
		Short: "Replay a collection, with no network",
		Long: `Runs a proxy that answers only from COLLECTION, or from one WARC, ARC, WACZ or HAR
file, and gives each page the random and time values that it drew when it was
recorded. With a URL it also opens a browser that is set up to use it.`,
		Example: `  reprise replay news example.com
  reprise replay news example.com --at 2027-01-02
  reprise replay site.wacz example.com
  reprise replay s3://archive/news --listen :8080 --balancer 10.0.0.0/24
  reprise replay news --visit 3f9c2a7b51de
  reprise replay fixtures --listen 127.0.0.1:0 --json --fail-on-miss
  reprise replay news example.com --patch`,
		Args: takes(math.MaxInt, "COLLECTION"),
		RunE: running(r.run),
	}
	command.Flags().StringVar(&r.at, "at", "", "prefer the recording nearest to `DATE` (default the newest)")
	command.Flags().StringVar(&r.visit, "visit", "", "open the visit that reprise ls lists as `ID`")
	command.Flags().BoolVar(&r.nativeClient, "native-client", false, "let pages see this browser, screen, language and time zone")
	command.Flags().BoolVar(&r.failOnMiss, "fail-on-miss", false, "exit with status 1 if any request missed, or if none came")
	r.addFlags(command)
	command.Flags().BoolVar(&r.patch, "patch", false, "record from the web what the collection lacks")
	r.addWebFlags(command)
	r.addSecretFlags(command)
	command.Flags().BoolVar(&r.public, "public", false, "with --auth, let anyone read and replay, and guard only changes")
	r.drain = duration(30 * time.Second)
	r.addOperatorFlags(command)
	return command
}

func (r *replay) run(ctx context.Context, args []string) (err error) {
	collection := args[0]
	options := proxy.ReplayOptions{NativeClient: r.nativeClient}
	if options.At, err = optionalDate(r.at); err != nil {
		return err
	}
	var typed [][]string
	for _, text := range args[1:] {
		urls, err := parseURL(text)
		if err != nil {
			return err
		}
		typed = append(typed, urls)
	}
	if options.Options, err = r.options(collection); err != nil {
		return err
	}
	if r.visit != "" {
		err := readCollection(r.terminal, collection, r.terminal.warn, func(c *warcstore.Collection) error {
			page, err := findVisit(c, collection, r.visit)
			if err == nil {
				if options.Visit, r.urls = page.Visit, []string{page.URL}; page.Visit.IsZero() {
					options.At = page.Time
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	replayer, err := r.start(options, slices.Concat(typed...))
	if err != nil {
		return collectionProblem(err, collection)
	}
	for _, urls := range typed {
		url, _, _ := explainFirst(ctx, replayer.Collection(), options.At, urls, func(*http.Request) {})
		r.urls = append(r.urls, url)
	}
	err = r.serving.run(ctx, replayer, collection)
	r.terminal.say("\nReplayed %s.", r.tally.describeReplay())
	if r.tally.countOf(proxy.Missed) > 0 {
		r.terminal.say("To see why a request missed, run:\n  reprise explain %s URL", shellWord(collection))
	}
	switch asked, missed := r.tally.verdict(); {
	case err != nil || !r.failOnMiss:
		return err
	case asked == 0:
		return failed(errors.New("no request came"), "check that the client used the proxy")
	case missed > 0:
		return failed(fmt.Errorf("%s missed", count(missed, "request")), "")
	}
	return nil
}

// start gives the proxy a way to the web, for the console to switch to, only where that is safe.
func (r *replay) start(options proxy.ReplayOptions, named []string) (*proxy.Proxy, error) {
	if err := cmp.Or(checkChangeable(options.Collection), options.CheckExposure()); err != nil && r.patch {
		return nil, err
	} else if err != nil {
		return proxy.Replay(options)
	}
	web, err := r.recordOptions(r.terminal, options.Options, named)
	if options.KeepSecrets = r.keepSecrets; err != nil {
		return nil, err
	} else if r.patch {
		return proxy.Start(proxy.PatchMode, options, &web)
	}
	return proxy.Start(proxy.ReplayMode, options, &web)
}

// findVisit returns the first GET of a visit, given by the end of its ID.
func findVisit(collection *warcstore.Collection, path, id string) (*warcstore.Capture, error) {
	for page := range collection.Pages() {
		if (page.Visit.IsNamed(id) || strings.EqualFold(page.ShortPageID(), id) || page.PageID() == id) && page.Method == http.MethodGet {
			return page.Capture, nil
		}
	}
	return nil, failed(fmt.Errorf("no visit %q can be opened", id), "to list the visits, run: reprise ls "+shellWord(path))
}

// explainFirst explains the first of a typed URL's readings that the collection has, or else the likeliest.
func explainFirst(ctx context.Context, collection *warcstore.Collection, at time.Time, urls []string, adjust func(*http.Request)) (string, proxy.Explanation, error) {
	var first proxy.Explanation
	for i, url := range urls {
		sent, _, _ := strings.Cut(url, "#")
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, sent, nil)
		if err != nil {
			return urls[0], first, usageProblem(errors.Unwrap(err), "")
		}
		adjust(request)
		result, err := proxy.Explain(collection, at, sent, request)
		if err != nil || result.Outcome != proxy.Missed {
			return url, result, err
		}
		if i == 0 {
			first = result
		}
	}
	return urls[0], first, nil
}
