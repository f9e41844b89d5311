package console

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// Past this time, a comparison marks larger pieces as changed than it must.
	diffTime = 100 * time.Millisecond
	// diffContext is how much unchanged text stays on each side of a change.
	diffContext = 200
)

// A change is a stretch of two texts. Kind is "same", "removed", "added" or "skipped".
type change struct{ Kind, Text string }

// A piece is a word with the space after it, or one letter of a script that has no spaces.
var textPiece = regexp.MustCompile(`[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]\s*|[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+\s*|\s+`)

// changesBetween compares lines first, and then the words of those that differ.
func changesBetween(before, after string) (changes []change) {
	differ := diffmatchpatch.New()
	differ.DiffTimeout = diffTime / 2
	deadline := time.Now().Add(diffTime)
	byPieces := func(a, b []string) []diffmatchpatch.Diff {
		var pieces []string
		codes := map[string]rune{}
		// The codes must be valid letters, so they begin past the surrogates.
		const firstCode = 0xe000
		encode := func(text []string) (coded []rune) {
			for _, piece := range text {
				if codes[piece] == 0 {
					codes[piece], pieces = firstCode+rune(len(pieces)), append(pieces, piece)
				}
				coded = append(coded, codes[piece])
			}
			return coded
		}
		diffs := differ.DiffMainRunes(encode(a), encode(b), false)
		for i, diff := range diffs {
			var text strings.Builder
			for _, code := range diff.Text {
				text.WriteString(pieces[code-firstCode])
			}
			diffs[i].Text = text.String()
		}
		return diffs
	}
	kinds := map[diffmatchpatch.Operation]string{diffmatchpatch.DiffEqual: "same", diffmatchpatch.DiffDelete: "removed", diffmatchpatch.DiffInsert: "added"}
	lines := byPieces(strings.SplitAfter(before+"\n", "\n"), strings.SplitAfter(after+"\n", "\n"))
	for i := 0; i < len(lines); i++ {
		diffs := lines[i : i+1]
		if i+1 < len(lines) && lines[i].Type == diffmatchpatch.DiffDelete && lines[i+1].Type == diffmatchpatch.DiffInsert && time.Now().Before(deadline) {
			diffs = byPieces(textPiece.FindAllString(lines[i].Text, -1), textPiece.FindAllString(lines[i+1].Text, -1))
			i++
		}
		for _, diff := range diffs {
			changes = append(changes, change{kinds[diff.Type], diff.Text})
		}
	}
	return changes
}

// shortened leaves out the whole lines that are far from any change.
func shortened(changes []change) (kept []change) {
	for _, c := range changes {
		start, end := -1, -1
		if c.Kind == "same" && len(c.Text) > 3*diffContext {
			start, end = strings.IndexByte(c.Text[diffContext:], '\n')+diffContext+1, strings.LastIndexByte(c.Text[:len(c.Text)-diffContext], '\n')+1
		}
		if start > diffContext && end > start+diffContext {
			kept = append(kept, change{"same", c.Text[:start]}, change{Kind: "skipped"}, change{"same", c.Text[end:]})
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

func (q *request) showComparison() error {
	ids := q.URL.Query()["capture"]
	if len(ids) != 2 {
		return mistake("Choose exactly two captures to compare.")
	}
	before, beforeErr := q.pageNamed(ids[0])
	after, afterErr := q.pageNamed(ids[1])
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return err
	} else if before.Compare(after) > 0 {
		before, after = after, before
	}
	// Like is compared with like: one text from a browser and one from markup would differ everywhere.
	textOf := catalog.TextOf
	if catalog.HasShownText(q.collection, before) != catalog.HasShownText(q.collection, after) {
		textOf = catalog.MarkupTextOf
	}
	changes := changesBetween(strings.TrimSpace(textOf(q.collection, before)), strings.TrimSpace(textOf(q.collection, after)))
	return q.show("compare", "Comparison", "pages", map[string]any{
		"Before": q.subjectOf(before, ""), "After": q.subjectOf(after, ""), "Changes": shortened(changes),
		"Differs": slices.ContainsFunc(changes, func(c change) bool { return c.Kind != "same" }),
	})
}
