package verify

import (
	"context"
	"math"
	"net/http"
	"slices"

	"github.com/reprise-archive/reprise/proxy/fetchset"
	"github.com/reprise-archive/reprise/proxy/match"
	"github.com/reprise-archive/reprise/rewrite"
)

// weightsByType are for a missing resource that has no place on the screen.
var weightsByType = map[string]float64{
	"document": 1, "script": 0.05, "worker": 0.05, "empty": 0.03, "font": 0.02, "audio": 0.02, "video": 0.02, "iframe": 0.01, "style": 0.02,
}

const leastWeight = 0.0005

// layout is what probe.js measures of a page that lacks something.
type layout struct {
	// Boxes are in screens: the first screen runs from 0 to 1 both ways.
	Boxes []struct {
		URL                 string
		X, Y, Width, Height float64
	}
	// Icons are the page's own, and IdleSheets the style sheets that are for other media.
	Icons, IdleSheets []string
	// Unstyled is the share of elements that the style sheets which did load leave as they are.
	Unstyled float64
}

func (t *trial) measureLayout(ctx context.Context) error {
	requests, incidents := t.observed()
	isMissed := func(r fetchset.Request) bool { return !r.IsApart() && r.IsUnanswered() }
	if len(incidents) == 0 && !slices.ContainsFunc(requests, isMissed) {
		return nil
	}
	t.layout = new(layout)
	return t.tab.Call(ctx, probeScript, "measureLayout", t.layout)
}

func hasURL(urls []string, url string) bool {
	return slices.ContainsFunc(urls, func(other string) bool { return match.URLKey(other) == match.URLKey(url) })
}

// isOnlyIcon reports whether it was the browser that wanted a URL, for its tab. The layout may be nil.
func (l *layout) isOnlyIcon(url string) bool {
	return l != nil && hasURL(l.Icons, url) && l.placeWeights()[match.URLKey(url)] == 0
}

// placeWeights gives each URL the share of a screen that it fills, less up to half for lying off the first screen's centre.
func (l *layout) placeWeights() map[string]float64 {
	weights := map[string]float64{}
	for _, box := range l.Boxes {
		distance := math.Hypot(box.X+box.Width/2-0.5, box.Y+min(box.Height, 1)/2-0.5) / math.Hypot(0.5, 0.5)
		weights[match.URLKey(box.URL)] += min(box.Width, 1) * min(box.Height, 1) * (1 - min(distance, 1)/2)
	}
	return weights
}

// weigh sets each missing resource's weight, and returns the damage: the share of the page that they take with them.
func (l *layout) weigh(missing []Missing, requests []fetchset.Request) float64 {
	if l == nil {
		l = new(layout)
	}
	places, intact := l.placeWeights(), 1.0
	for i, m := range missing {
		weight := places[match.URLKey(m.URL)]
		for _, r := range requests { // the page knows a resource by the URL that redirected to it
			if weight == 0 && r.Status/100 == 3 && r.Location == m.URL {
				weight = places[match.URLKey(r.URL)]
			}
		}
		switch {
		case weight > 0:
		case m.Type == "style" && hasURL(l.IdleSheets, m.URL):
		case m.Type == "style":
			weight = weightsByType[m.Type] + 0.8*l.Unstyled*l.Unstyled
		case m.Type == "document" && m.Cause != "": // a link's page, or a frame over plain HTTP
			weight = weightsByType["iframe"]
		case m.Method != http.MethodGet && rewrite.Site(rewrite.SplitURL(m.URL).Host()) != rewrite.Site(rewrite.SplitURL(m.Cause).Host()):
			weight = leastWeight // most often a beacon
		default:
			weight = weightsByType[m.Type]
		}
		missing[i].Weight = min(max(weight, leastWeight), 1)
		intact *= 1 - missing[i].Weight
	}
	return 1 - intact
}
