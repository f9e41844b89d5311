package console

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	maxLabelSize   = 60
	maxCommentSize = 5000
)

// textPart is a stretch of a page's text, which may be one that a comment is on.
type textPart struct {
	Text     string
	IsQuoted bool
}

func markQuotes(text string, annotations []stored.Annotation) (parts []textPart) {
	quoted := make([]bool, len(text))
	for _, a := range annotations {
		if quote := a.Target.Selector; quote != nil {
			at := strings.Index(text, quote.Prefix+quote.Exact+quote.Suffix)
			if at >= 0 {
				at += len(quote.Prefix)
			} else {
				at = strings.Index(text, quote.Exact)
			}
			for i := 0; at >= 0 && i < len(quote.Exact); i++ {
				quoted[at+i] = true
			}
		}
	}
	for start, end := 0, 1; end <= len(text); end++ {
		if end == len(text) || quoted[end] != quoted[start] {
			parts, start = append(parts, textPart{text[start:end], quoted[start]}), end
		}
	}
	return parts
}

func (q *request) showText() error {
	page, err := q.wholePage()
	if err != nil {
		return err
	}
	s, annotations := q.subjectOf(page, "text"), stored.Annotations(q.collection, page)
	return q.show("text", s.Title, "pages", struct {
		subject
		Annotations []stored.Annotation
		Parts       []textPart
	}{s, annotations, markQuotes(catalog.TextOf(q.collection, page), annotations)})
}

func (q *request) annotate() error {
	page, err := q.wholePage()
	if err != nil {
		return err
	}
	if err := q.ParseForm(); err != nil {
		return mistake("That is too long.")
	}
	typed := func(name string) string {
		return strings.ToValidUTF8(strings.ReplaceAll(q.PostFormValue(name), "\r\n", "\n"), "")
	}
	label, comment := strings.Join(strings.Fields(typed("label")), " "), strings.TrimSpace(typed("comment"))
	quote := stored.Quote{Exact: strings.TrimSpace(typed("exact")), Prefix: typed("prefix"), Suffix: typed("suffix")}
	annotation := stored.NewLabel(page, label)
	switch {
	case utf8.RuneCountInString(label) > maxLabelSize || utf8.RuneCountInString(comment) > maxCommentSize || utf8.RuneCountInString(quote.Exact) > maxCommentSize:
		return mistake(fmt.Sprintf("A label can have %d letters, and a comment or a quote %d. Go back, and shorten it.", maxLabelSize, maxCommentSize))
	case comment != "":
		annotation = stored.NewComment(page, comment, quote)
	case label == "":
		return mistake("Write something first.")
	case slices.ContainsFunc(stored.Annotations(q.collection, page), func(a stored.Annotation) bool { return a.IsLabel() && strings.EqualFold(a.Body.Value, label) }):
		return q.back("")
	}
	if err := q.write(func(w *warcstore.Writer) error { return annotation.Store(w, page) }); err != nil {
		return err
	}
	return q.back("")
}

func (q *request) retract() error {
	page, err := q.wholePage()
	if err != nil {
		return err
	}
	if err := q.write(func(w *warcstore.Writer) error {
		return stored.NewDeletion(q.PostFormValue("annotation")).Store(w, page)
	}); err != nil {
		return err
	}
	return q.back("")
}
