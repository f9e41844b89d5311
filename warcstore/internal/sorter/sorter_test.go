package sorter_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/warcstore/internal/sorter"
)

func TestPairsComeByKeyAndThenAsAdded(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{0, 1, 7, 500} {
		s := sorter.Sorter{Dir: t.TempDir(), Memory: 1 + r.IntN(400)}
		var want, got [][2]string
		for i := range count {
			key := strings.Repeat("\x00", r.IntN(3)*4) + strings.Repeat("a\x00", r.IntN(6))
			want = append(want, [2]string{key, fmt.Sprint(i)})
			if err := s.Add([]byte(key), fmt.Append(nil, i)); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		err := s.Drain(func(key, value []byte) error {
			got = append(got, [2]string{string(key), string(value)})
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%d pairs came as %q, %v", count, got, err)
		}
		s.Close()
		if left, _ := os.ReadDir(s.Dir); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
	}
}
