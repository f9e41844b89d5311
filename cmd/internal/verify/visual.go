package verify

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"

	"github.com/orisano/pixelmatch"
	"github.com/reprise-archive/reprise/cmd/internal/picture"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	maxScreenSize    = 4096
	maxReferenceSize = 64 << 20
	// leastContent keeps a few changed words on an almost blank page from counting as most of it.
	leastContent = 0.02
)

// reference is the recording's screenshot.
type reference struct {
	png  []byte
	size image.Point
}

// referenceOf returns nil if there is none that can be used.
func referenceOf(collection *warcstore.Collection, page stored.Page) *reference {
	note := collection.ArtifactOf(warcstore.View, page.Capture)
	if note == nil || note.Size > maxReferenceSize {
		return nil
	}
	data, _ := collection.ReadAll(note) // one that is damaged does not decode
	config, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil || config.Width < narrowestDesktop || max(config.Width, config.Height) > maxScreenSize {
		return nil
	}
	return &reference{data, image.Pt(config.Width, config.Height)}
}

func (t *trial) judgeLooks(ctx context.Context) error {
	if t.reference == nil && !t.Pictures {
		return nil
	}
	shot, err := t.tab.Screenshot(ctx)
	if err != nil {
		return err
	}
	isSame := t.reference != nil && bytes.Equal(shot, t.reference.png)
	if isSame {
		if t.result.Visual = (&Visual{Match: 1}); !t.Pictures {
			return nil
		}
	}
	var seen pictures
	if seen.replay, err = png.Decode(bytes.NewReader(shot)); err != nil {
		return err
	}
	if isSame {
		seen.recording = seen.replay
	} else if t.reference != nil {
		if seen.recording, _ = png.Decode(bytes.NewReader(t.reference.png)); seen.recording != nil {
			t.result.Visual, seen.difference = t.compare(seen.recording, seen.replay)
		}
	}
	if t.Pictures {
		t.result.pictures = seen
	}
	return nil
}

// compare returns nil for pictures of two sizes.
func (t *trial) compare(recording, replay image.Image) (visual *Visual, difference image.Image) {
	differing, err := pixelmatch.MatchPixel(recording, replay, pixelmatch.WriteTo(&difference), pixelmatch.Alpha(0.25),
		pixelmatch.DiffColor(color.RGBA{0xd9, 0x2d, 0x20, 0xff}), pixelmatch.AntiAliasedColor(color.RGBA{0xf5, 0xb8, 0xb2, 0xff}))
	if err != nil {
		return nil, nil
	}
	all := float64(replay.Bounds().Dx() * replay.Bounds().Dy())
	content := min(max(contentShare(recording)+contentShare(replay), 2*leastContent)/2*all+float64(differing)/2, all)
	visual = &Visual{Match: max(1-float64(differing)/content, 0)}
	switch {
	case t.Page.Patched:
		visual.Excuse = "the page has been patched since its screenshot"
	case t.journal == nil:
		visual.Excuse = "another tool took the screenshot, with its own browser and fonts"
	default:
		visual.Short = visual.Match < t.MinVisual
	}
	return visual, difference
}

// contentShare estimates how much of a picture is not its commonest colour, so that blank margins earn no credit.
func contentShare(p image.Image) float64 {
	const stride = 7
	counts, total, most := map[color.Color]int{}, 0, 0
	for y := 0; y < p.Bounds().Dy(); y += stride {
		for x := 0; x < p.Bounds().Dx(); x += stride {
			c := p.At(x, y)
			counts[c]++
			total, most = total+1, max(most, counts[c])
		}
	}
	return 1 - float64(most)/float64(total)
}

// pictures are a result's, first as they were taken and then as the JPEGs of a report.
type pictures struct {
	recording, replay, difference image.Image
	Recording, Replay, Difference []byte
}

// encoded keeps only a small picture of a page that passes.
func (p pictures) encoded(of Result) pictures {
	width := 960
	if of.Passed {
		width, p.recording, p.difference = 320, nil, nil
	}
	if of.Screen == Phone {
		width = width * 2 / 5
	}
	encode := func(shot image.Image) []byte {
		if shot == nil {
			return nil
		}
		return picture.JPEG(shot, width)
	}
	return pictures{Recording: encode(p.recording), Replay: encode(p.replay), Difference: encode(p.difference)}
}
