package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/reprise-archive/reprise/cmd/internal/crawl"
)

// duration is a flag for a length of time. A bare number is in seconds.
type duration time.Duration

func (d *duration) String() string { return strings.TrimPrefix(time.Duration(*d).String(), "0s") }

func (d *duration) Type() string { return "duration" }

func (d *duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil {
		parsed, err = time.ParseDuration(text + "s")
	}
	if err != nil || parsed < 0 {
		return errors.New("write a time such as 500ms, 30s or 2m")
	}
	*d = duration(parsed)
	return nil
}

// size is a number of bytes.
type size int64

func (s *size) String() string { return strconv.FormatInt(int64(*s), 10) }
func (s *size) Type() string   { return "size" }

func (s *size) Set(text string) error {
	parsed, err := humanize.ParseBytes(text)
	if err != nil || parsed == 0 || parsed > math.MaxInt64 {
		return errors.New("write a size such as 500kB, 100MB or 1GB")
	}
	*s = size(parsed)
	return nil
}

type shard crawl.Shard

func (s *shard) Type() string { return "shard" }

func (s *shard) String() string {
	if s.Of == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Number, s.Of)
}

func (s *shard) Set(text string) error {
	before, after, _ := strings.Cut(text, "/")
	number, numberErr := strconv.Atoi(strings.TrimSpace(before))
	of, ofErr := strconv.Atoi(strings.TrimSpace(after))
	if numberErr != nil || ofErr != nil || number < 1 || number > of {
		return errors.New("write it as I/N, where I runs from 1 to N, such as 2/8")
	}
	*s = shard{number, of}
	return nil
}
