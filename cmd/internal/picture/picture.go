// Package picture makes small copies of screenshots.
package picture

import (
	"bytes"
	"image"
	"image/jpeg"

	"golang.org/x/image/draw"
)

// ThumbnailWidth is that of the thumbnails in a collection.
const ThumbnailWidth = 640

// JPEG returns a picture that is no wider than width.
func JPEG(picture image.Image, width int) []byte {
	// The quick scaler skips pixels unless it goes by halves.
	for size := picture.Bounds().Size(); size.X > width; size = picture.Bounds().Size() {
		next := max(size.X/2, width)
		smaller := image.NewRGBA(image.Rect(0, 0, next, max(size.Y*next/size.X, 1)))
		draw.ApproxBiLinear.Scale(smaller, smaller.Bounds(), picture, picture.Bounds(), draw.Src, nil)
		picture = smaller
	}
	var encoded bytes.Buffer
	_ = jpeg.Encode(&encoded, picture, nil) // it fails only past 65,535 pixels, and then gives no picture
	return encoded.Bytes()
}
