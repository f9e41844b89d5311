package crawl

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/reprise-archive/reprise/rewrite"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxListSize = 256 << 20

// eachLine calls use with each line of a typed file that is neither blank nor a comment.
func eachLine(name string, r io.Reader, use func(number int, line string) error) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxListSize+1))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	} else if len(text) > maxListSize {
		return fmt.Errorf("%s is larger than %d MB", name, maxListSize>>20)
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
			return fmt.Errorf("%s, line %d: it is not UTF-8 text", name, i+1)
		default:
			if err := use(i+1, line); err != nil {
				return fmt.Errorf("%s, line %d: %w", name, i+1, err)
			}
		}
	}
	return nil
}

var lineComment = regexp.MustCompile(`\s+#.*`)

// ReadSeeds reads a file with a URL on each line.
func ReadSeeds(name string, r io.Reader) (seeds []string, err error) {
	err = eachLine(name, r, func(_ int, line string) error {
		line = lineComment.ReplaceAllString(line, "")
		if len(line) > 2 && line[0] == '"' && line[len(line)-1] == '"' { // as a spreadsheet saves one that has a comma
			line = line[1 : len(line)-1]
		}
		urls, err := rewrite.TypedURLs(line)
		if err != nil {
			return err
		}
		// A heading, a title or a second column would pass for a host or a path.
		if parts := rewrite.SplitURL(urls[0]); strings.ContainsAny(line, " \t") || strings.ContainsAny(parts.Authority, ",;") ||
			!isWebURL(strings.ToLower(line)) && !strings.ContainsAny(parts.Authority, ".:") && parts.Authority != "localhost" {
			return fmt.Errorf("%q is not a URL by itself", line)
		}
		seeds = append(seeds, urls[0])
		return nil
	})
	return seeds, err
}
