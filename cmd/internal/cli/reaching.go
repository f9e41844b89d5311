package cli

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
	"github.com/spf13/cobra"
)

// reaching has the flags of every command that goes to the web.
type reaching struct {
	filtering
	insecure                                []string
	allowPrivate, keepSecrets, recordTyping bool
	maxFileSize                             size
	maxFileAge                              duration
}

func (r *reaching) addWebFlags(command *cobra.Command) {
	r.addFilterFlags(command)
	command.Flags().BoolVar(&r.allowPrivate, "allow-private", false, "allow loopback, private and link-local addresses")
	command.Flags().StringSliceVar(&r.insecure, "insecure-host", nil, "do not check the certificate of `HOST`")
}

func (r *reaching) addSecretFlags(command *cobra.Command) {
	command.Flags().BoolVar(&r.keepSecrets, "keep-secrets", false, "store passwords, cookies and tokens as they are")
	command.Flags().BoolVar(&r.recordTyping, "record-typing", false, "keep typed text, but never a credential, so that verify can type it again")
}

func (r *reaching) addFileFlags(command *cobra.Command) {
	command.Flags().Var(&r.maxFileSize, "max-file-size", "close a WARC file at `SIZE` (default 100MB)")
	command.Flags().Var(&r.maxFileAge, "max-file-age", "close a WARC file after `TIME` (default 1m on S3, else never)")
}

// needsPatch refuses the flags of a command that was not asked to go to the web.
func (r *reaching) needsPatch(patch bool) error {
	if !patch && (r.isSet() || r.allowPrivate || r.insecure != nil) {
		return usageProblem(errors.New("the flags for the filter list and the web have no effect without --patch"), "")
	}
	return nil
}

// recordOptions also allows the hosts of the URLs that the user has named.
func (r *reaching) recordOptions(t *terminal, shared proxy.Options, named []string) (options proxy.RecordOptions, err error) {
	options = proxy.RecordOptions{Options: shared, AllowScripts: r.allowScripts, RecordTyping: r.recordTyping}
	options.MaxFileSize, options.MaxFileAge = int64(r.maxFileSize), time.Duration(r.maxFileAge)
	options.KeepSecrets, options.Origins.AllowPrivate = r.keepSecrets, r.allowPrivate
	for _, url := range named {
		options.Origins.AllowedHosts = append(options.Origins.AllowedHosts, rewrite.SplitURL(url).Host())
	}
	slices.Sort(options.Origins.AllowedHosts)
	options.Origins.AllowedHosts = slices.Compact(options.Origins.AllowedHosts)
	if options.Origins.InsecureHosts, err = parseHosts(r.insecure); err != nil {
		return options, err
	}
	addInfo(&options, "reprise-version", version())
	addInfo(&options, "insecure-host", options.Origins.InsecureHosts...)
	if r.keepSecrets {
		addInfo(&options, "secrets", "kept")
	}
	if !r.noFilter {
		addInfo(&options, "filter", "built-in")
	}
	for _, path := range r.filters {
		addInfo(&options, "filter", filepath.Base(path))
	}
	options.Filter, err = r.loadFilter(t)
	return options, err
}

func addInfo(options *proxy.RecordOptions, name string, values ...string) {
	for _, value := range values {
		options.Info = append(options.Info, [2]string{name, value})
	}
}

func checkChangeable(collection string) error {
	if warcstore.IsFile(collection) {
		return usageProblem(errors.New("an archive file is never changed"), "first run: reprise import COLLECTION "+shellWord(collection))
	}
	return nil
}

// checkNotURL catches a URL in the place of the collection, which would become a folder.
func checkNotURL(command, collection string) error {
	if strings.HasPrefix(collection, "http://") || strings.HasPrefix(collection, "https://") {
		return usageProblem(errors.New("the collection comes before the URL"), "run: reprise "+command+" COLLECTION "+shellWord(collection))
	}
	return nil
}
