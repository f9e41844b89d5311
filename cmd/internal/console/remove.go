package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/reprise-archive/reprise/cmd/internal/curate"
	"github.com/reprise-archive/reprise/warcstore"
)

func (q *request) confirmRemoval() error {
	page, err := q.wholePage()
	if err != nil {
		return err
	}
	return q.show("remove", "Remove this visit?", "pages", q.subjectOf(page, ""))
}

func (q *request) removeVisit() error {
	page, err := q.wholePage()
	if err != nil {
		return err
	}
	q.Stop()
	defer q.indexer.resume()
	defer q.replays.resume()
	var removed curate.Removed
	err = q.proxy.Exclusively(q.Context(), func() (err error) {
		q.replays.clear()
		if err = q.Console.Close(); err == nil {
			removed, err = curate.Remove(context.WithoutCancel(q.Context()), q.collection, []*warcstore.Capture{page})
		}
		return err
	})
	if errors.Is(err, warcstore.ErrInUse) {
		return &trouble{http.StatusConflict, "Nothing was removed", "Another reprise has this collection open. Stop it, and try again."}
	} else if err != nil {
		return err
	}
	if q.live.forget(page.PageID()); len(removed.Kept) > 0 {
		return q.redirect("pages", "kept")
	}
	return q.redirect("pages", "removed")
}
