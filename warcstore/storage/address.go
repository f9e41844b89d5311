package storage

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	defaultCacheSize = 4_000_000_000
	minCacheSize     = 16_000_000
)

// ErrBadAddress means that a collection is named by a URL that cannot be one.
var ErrBadAddress = errors.New("is neither a folder nor of the form s3://bucket/prefix")

var (
	urlStart  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]+:/`)
	bucketURL = regexp.MustCompile(`^[sS]3://([a-zA-Z0-9][\w.-]*)(?:/+(.*?)/*)?$`)
)

// IsURL reports whether a collection's name is a URL of any kind, and so no path on this machine.
func IsURL(collection string) bool { return urlStart.MatchString(collection) }

// ParseURL returns the bucket of an s3:// URL, and its key with no slash at either end.
func ParseURL(collection string) (bucket, key string, err error) {
	match := bucketURL.FindStringSubmatch(collection)
	if match == nil {
		return "", "", fmt.Errorf("%q %w", collection, ErrBadAddress)
	}
	return match[1], match[2], nil
}

// dataFolder returns the folder under which each bucket has its Dir. It is not
// among the user's caches, since a file that waits there is the only copy.
func dataFolder() (string, error) {
	if data := os.Getenv("REPRISE_DATA"); data != "" {
		return filepath.Abs(data)
	} else if home := os.Getenv("REPRISE_HOME"); home != "" {
		return filepath.Abs(filepath.Join(home, "data"))
	} else if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "reprise"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "reprise"), err
}

func cacheSize() (int64, error) {
	text := cmp.Or(os.Getenv("REPRISE_CACHE_SIZE"), fmt.Sprint(defaultCacheSize))
	size, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || size < minCacheSize || size > math.MaxInt64 {
		return 0, fmt.Errorf("REPRISE_CACHE_SIZE is %q; it must be a size of at least %s, such as 50GB", text, humanize.Bytes(minCacheSize))
	}
	return int64(size), nil
}
