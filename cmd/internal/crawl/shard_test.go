package crawl_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/reprise-archive/reprise/cmd/internal/crawl"
)

func shardOf(t *testing.T, url string, of int) (number int) {
	t.Helper()
	for i := 1; i <= of; i++ {
		if (crawl.Shard{Number: i, Of: of}).Has(url) {
			if number != 0 {
				t.Fatalf("%s is in shards %d and %d", url, number, i)
			}
			number = i
		}
	}
	return number
}

func TestEachHostIsInExactlyOneShard(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 9))
	for _, of := range []int{1, 2, 7} {
		sizes := make([]int, of+1)
		for range 700 {
			host := fmt.Sprintf("site%d.test", random.Int())
			number := shardOf(t, "https://"+host+"/", of)
			if sizes[number]++; shardOf(t, "http://www."+host+":8080/other?page", of) != number {
				t.Errorf("%s is split", host)
			}
		}
		for number, size := range sizes {
			if number == 0 && size > 0 || number > 0 && size < 500/of {
				t.Errorf("%d shards have the sizes %v", of, sizes)
			}
		}
	}
}
