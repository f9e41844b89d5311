package crawl

import (
	"errors"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/rewrite"
)

// ErrEmptyShard means that all the seeds belong to other shards.
var ErrEmptyShard = errors.New("no seed's host falls in this shard")

// A Shard is one machine's share of the seeds, numbered from 1. The zero Shard has them all.
type Shard struct{ Number, Of int }

// Has goes by the host alone, so that one machine keeps the delay for each. The
// answer must stay the same between releases, or a resumed crawl would lose hosts.
func (s Shard) Has(url string) bool {
	host := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(rewrite.SplitURL(url).Host()), "www."), ".")
	return s.Of == 0 || xxhash.Sum64String(host)%uint64(s.Of) == uint64(s.Number-1)
}
