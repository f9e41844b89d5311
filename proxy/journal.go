package proxy

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

func (r *recorder) takeJournal(chunk inject.Chunk, of realm, q *request) error {
	if chunk.Wanted != nil {
		candidates := chunk.Wanted.Candidates()
		r.background.want(q.reader.visitLabelled(of.visitLabel()), q, chunk.Wanted.Base, candidates)
		for _, candidate := range candidates {
			chunk.Needs = append(chunk.Needs, stored.NeedOf(candidate.URL))
		}
		if chunk.Wanted = nil; len(chunk.Logs)+len(chunk.Needs) == 0 {
			return nil
		}
	}
	x := warcstore.Exchange{Redacted: chunk.Redact(r.secrets.Rule), Capture: warcstore.Capture{
		Kind: warcstore.Note, URL: "urn:reprise:journal:" + of.Subject.String(), Topic: of.Subject.JournalTopic(),
		MIME: inject.JournalType, Time: q.began, Visit: of.Visit,
	}}
	data, err := json.Marshal(chunk)
	if err != nil {
		return err
	}
	if !r.growJournal(of.Subject, len(data)) {
		return cmp.Or(r.remark(inject.Chunk{Full: true}, of, q), error(refusal(http.StatusRequestEntityTooLarge, "this realm's journal is full")))
	}
	if err := r.writer.Append(x, data); err != nil {
		return err
	}
	return r.remark(chunk, of, q)
}

// growJournal reports whether a realm's journal has room for a chunk.
func (r *recorder) growJournal(of warcstore.Subject, size int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	total, _ := r.journalSizes.Get(of)
	r.journalSizes.Add(of, total+size)
	return total+size <= inject.MaxJournalSize
}

// A Remark is something that a visit's journals say about the visit as a whole.
type Remark string

// The remarks on a visit.
const (
	// JournalFull says that a realm drew more than its journal could hold.
	JournalFull Remark = "journal-full"
	// KeysWithheld says that crypto draws which may be keys were not logged.
	KeysWithheld Remark = "keys-withheld"
)

func (r Remark) topic(visit warcstore.ID) string { return "remark " + visit.String() + " " + string(r) }

// remark files a chunk's remarks under its visit, once each.
func (r *recorder) remark(chunk inject.Chunk, of realm, q *request) error {
	for remark, applies := range map[Remark]bool{JournalFull: chunk.Full, KeysWithheld: chunk.Withheld} {
		topic := remark.topic(of.Visit)
		r.mu.Lock()
		isNew := applies && !r.remarked.Contains(topic)
		if isNew {
			r.remarked.Add(topic, struct{}{})
		}
		r.mu.Unlock()
		if !isNew {
			continue
		}
		note := warcstore.Capture{Kind: warcstore.Note, URL: "urn:reprise:remark", Topic: topic, MIME: "text/plain", Time: q.began, Visit: of.Visit}
		if err := r.writer.Append(warcstore.Exchange{Capture: note}, []byte(remark)); err != nil {
			return err
		}
	}
	return nil
}

// Remarks returns the remarks on a visit.
func Remarks(collection *warcstore.Collection, visit warcstore.ID) []Remark {
	var remarks []Remark
	for _, remark := range []Remark{JournalFull, KeysWithheld} {
		if collection.FirstNote(remark.topic(visit)) != nil {
			remarks = append(remarks, remark)
		}
	}
	return remarks
}
