package console

import (
	"bytes"
	"image"
	"net/http"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/cmd/internal/picture"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

// maxPictureSize bounds a screenshot that is made small, in pixels and in bytes.
const maxPictureSize = 40 << 20

// thumbnailOf returns nil if there is none yet, and an empty picture if there can be none.
func (q *request) thumbnailOf(page *warcstore.Capture) []byte {
	if data := catalog.ShelfOf(q.collection).Get(catalog.Thumbnail, page); data != nil {
		return data
	}
	for _, kind := range []warcstore.Artifact{warcstore.Thumbnail, warcstore.View} {
		note := q.collection.ArtifactOf(kind, page)
		if note == nil {
			continue
		}
		_, data := stored.Decoded(q.collection, note, maxPictureSize)
		if size, format, err := image.DecodeConfig(bytes.NewReader(data)); err != nil || size.Width*size.Height > maxPictureSize {
			continue
		} else if format == "jpeg" && size.Width <= picture.ThumbnailWidth {
			return data
		} else if view, _, err := image.Decode(bytes.NewReader(data)); err == nil {
			return picture.JPEG(view, picture.ThumbnailWidth)
		}
	}
	return nil
}

// serveThumbnail answers 202 with a blank while a replay of the page is making one.
func (q *request) serveThumbnail() error {
	capture, err := q.page()
	if err != nil {
		return err
	}
	status := http.StatusOK
	if _, isPage := q.collection.AsPage(capture); isPage {
		data := q.thumbnailOf(capture)
		if len(data) > 0 {
			q.w.Header().Set("Content-Type", "image/jpeg")
			_, _ = q.w.Write(data) // the client may have left
			return nil
		}
		page := pageOf(q.collection, capture)
		if data == nil && page.Opening != nil && page.IsDocument() && !q.collection.IsWithheld(capture) && q.replays.add(replayJob{picturing, capture}) {
			status = http.StatusAccepted
		}
	}
	blank, _ := assets.ReadFile("assets/blank.svg") // it is embedded
	q.w.Header().Set("Content-Type", "image/svg+xml")
	q.w.WriteHeader(status)
	_, _ = q.w.Write(blank)
	return nil
}
