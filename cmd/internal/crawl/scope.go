package crawl

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/rewrite"
)

// maxURLSize stops a site whose links grow without end.
const maxURLSize = 2048

// A folder is a host and a path that ends in a slash. It has no scheme and no "www.".
type folder = string

func placeOf(url string) (host, path string) {
	parts := rewrite.SplitURL(url)
	return strings.TrimPrefix(parts.Authority, "www."), parts.Path
}

func folderOf(url string) folder {
	host, path := placeOf(url)
	return host + path[:strings.LastIndexByte(path, '/')+1]
}

// foldersOfSeed returns the default scope of a seed, given where it led.
func foldersOfSeed(seed, final string) []folder {
	_, path := placeOf(seed)
	finalHost, finalPath := placeOf(final)
	if finalPath == path+"/" { // the seed named a folder
		return []folder{folderOf(final)}
	}
	folders := []folder{folderOf(seed), folderOf(final)}
	if rewrite.Site(rewrite.SplitURL(seed).Host()) == rewrite.Site(rewrite.SplitURL(final).Host()) {
		folders = append(folders, folderOf("https://"+finalHost+path))
	}
	return slices.Compact(folders)
}

// scope decides which links are followed.
type scope struct {
	// onSeedHost has the patterns that begin with a slash, and so name no host.
	onSeedHost, anywhere, exclude rewrite.Patterns
}

func newScope(include, exclude []string) (s scope, _ error) {
	isPath := func(pattern string) bool { return strings.HasPrefix(pattern, "/") && !strings.HasPrefix(pattern, "//") }
	var errs [3]error
	s.onSeedHost, errs[0] = rewrite.ParsePatterns(slices.DeleteFunc(slices.Clone(include), func(p string) bool { return !isPath(p) }))
	s.anywhere, errs[1] = rewrite.ParsePatterns(slices.DeleteFunc(slices.Clone(include), isPath))
	s.exclude, errs[2] = rewrite.ParsePatterns(exclude)
	return s, cmp.Or(errs[:]...)
}

func (s scope) hasIncludes() bool { return len(s.onSeedHost)+len(s.anywhere) > 0 }

// admits reports whether a link is followed from a page whose seed has these folders.
func (s scope) admits(url string, folders []folder) bool {
	host, path := placeOf(url)
	within := func(prefix func(folder) string) bool {
		return slices.ContainsFunc(folders, func(f folder) bool { return strings.HasPrefix(host+path, prefix(f)) })
	}
	switch {
	case len(url) > maxURLSize || s.exclude.Match(url):
		return false
	case !s.hasIncludes():
		return within(func(f folder) string { return f })
	}
	// A share button's query holds the URL of a page that is included.
	beforeLinks, _, _ := strings.Cut(url, "=http")
	return s.anywhere.Match(beforeLinks) || s.onSeedHost.Match(url) && within(func(f folder) string { return f[:strings.IndexByte(f, '/')+1] })
}

// admitsListed reports whether a page in a sitemap is a seed. One from the web speaks only for its own site.
func (s scope) admitsListed(url, sitemap string) bool {
	site := func(url string) string { return rewrite.Site(rewrite.SplitURL(url).Host()) }
	if isWebURL(sitemap) && site(url) != site(sitemap) && !s.anywhere.Match(url) {
		return false
	}
	return s.admits(url, []folder{folderOf(url)})
}

func isWebURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}
