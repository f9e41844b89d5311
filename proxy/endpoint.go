package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

// endpointHeader tells the shim that the proxy has answered, and not the origin.
const endpointHeader = "Reprise"

const scriptType = "text/javascript; charset=utf-8"

// answerShim answers a path under /.reprise/, which reaches neither origin nor fetch set.
func (p *Proxy) answerShim(q *request, path string) (*answer, error) {
	for _, load := range []func() (string, string){inject.PageScript, inject.BadgeScript} {
		if !strings.HasSuffix(path, ".js") {
			break
		} else if name, script := load(); path == name {
			a := textAnswer(http.StatusOK, scriptType, script)
			a.header.Set("Cache-Control", "max-age=86400, immutable")
			a.header.Set("Cross-Origin-Resource-Policy", "cross-origin")
			return a, nil
		}
	}
	if path == inject.BadgeAction {
		return p.answerBadge(q)
	}
	token, action, _ := strings.Cut(path, "/")
	r, known := q.era.realms.open(q.parts.Origin(), token)
	a, err := (*answer)(nil), error(refusal(http.StatusNotFound, "no realm of this run has that address"))
	if known {
		a, err = p.answerRealm(q, r, action)
	}
	state := "ok"
	if err != nil {
		a, state = failureOf(err).answer(q), "refused"
		a.outcome = ""
	}
	a.header.Set(endpointHeader, state)
	a.header.Set("Cache-Control", "no-store")
	a.header.Set("X-Content-Type-Options", "nosniff")
	// A sandboxed frame has no origin. The token is what guards the answer.
	a.header.Set("Access-Control-Allow-Origin", "*")
	a.header.Set("Access-Control-Expose-Headers", endpointHeader)
	a.header.Set("Cross-Origin-Resource-Policy", "cross-origin")
	return a, nil
}

func (p *Proxy) answerRealm(q *request, r realm, action string) (*answer, error) {
	var err error
	switch q.Method + " " + action {
	case "GET shim.js":
		return p.answerShimScript(q, r)
	case "POST served":
		return p.answerServed(q)
	case "POST journal":
		err = p.receiveJournal(q, r)
	case "POST worker":
		err = receiveAnnouncement(q, r)
	case "POST incident":
		err = p.receiveIncident(q)
	case "GET run":
	default:
		err = refusal(http.StatusNotFound, "the shim makes no such request")
	}
	return textAnswer(http.StatusOK, "text/plain", ""), err
}

// answerShimScript serves the shim with its config, for a module worker or for a realm that this one creates.
func (p *Proxy) answerShimScript(q *request, r realm) (*answer, error) {
	nonce := q.era.realms.nonce(r)
	if child, ok := strings.CutPrefix(q.parts.Query, "child="); ok {
		r = r.child(child)
	}
	config := p.shimConfig(q, r)
	config.Nonce = nonce // a child is under its parent's policy
	script, err := config.Script()
	return textAnswer(http.StatusOK, scriptType, script), err
}

// Large uploads from shims are held whole, so only a few are taken at a time.
const (
	maxUploadSize   = inject.MaxJournalSize
	smallUploadSize = 256 << 10
	maxLargeUploads = 2
)

// readUpload returns a request's body. Call done when it is no longer held.
func (p *Proxy) readUpload(q *request) (data []byte, done func(), err error) {
	tooLarge := refusal(http.StatusRequestEntityTooLarge, "the shim may send "+strconv.Itoa(maxUploadSize>>20)+" MB at a time")
	done = func() {}
	switch {
	case q.ContentLength > maxUploadSize:
		return nil, done, tooLarge
	case q.ContentLength < 0 || q.ContentLength > smallUploadSize:
		select {
		case p.largeUploads <- struct{}{}:
			done = func() { <-p.largeUploads }
		case <-q.Context().Done():
			return nil, done, q.Context().Err()
		}
	}
	if data, err = io.ReadAll(io.LimitReader(q.Body, maxUploadSize+1)); len(data) > maxUploadSize {
		return nil, done, tooLarge
	}
	return data, done, err
}

func (p *Proxy) receiveJournal(q *request, r realm) error {
	data, done, err := p.readUpload(q)
	defer done()
	if err != nil {
		return err
	}
	chunk, err := inject.ParseChunk(data)
	if err != nil {
		return refusal(http.StatusBadRequest, err.Error())
	}
	return q.era.source.takeJournal(chunk, r, q)
}

func (p *Proxy) receiveIncident(q *request) error {
	var incident inject.Incident
	report := q.reader.port.settings().OnIncident
	if report == nil || json.NewDecoder(io.LimitReader(q.Body, maxHeaderSize)).Decode(&incident) != nil {
		return refusal(http.StatusBadRequest, "no such report is wanted")
	}
	incident.URL, incident.Message = p.secrets.URL(incident.URL), p.secrets.Text(redact.InResponse, incident.Message)
	report(incident)
	return nil
}

func receiveAnnouncement(q *request, r realm) error {
	var worker struct {
		URL    string `json:"url"`
		Module bool   `json:"module"`
	}
	err := json.NewDecoder(io.LimitReader(q.Body, maxHeaderSize)).Decode(&worker)
	if err != nil || rewrite.SplitURL(worker.URL).Origin() != q.parts.Origin() {
		return refusal(http.StatusBadRequest, "that is no worker of this origin")
	}
	url, _, _ := strings.Cut(worker.URL, "#")
	q.reader.announceWorker(url, announcement{isModule: worker.Module, visitLabel: r.visitLabel()})
	return nil
}

// answerServed splices a response that a service worker is about to serve. The
// request has a line of JSON and then the body. The new headers go back in a header.
func (p *Proxy) answerServed(q *request) (*answer, error) {
	var served struct {
		URL         string      `json:"url"`
		Destination string      `json:"destination"`
		Referrer    string      `json:"referrer"`
		Headers     [][2]string `json:"headers"`
	}
	// Over HTTP/1 a request must be read to its end before the answer begins.
	upload, done, err := p.readUpload(q)
	defer done()
	description, body, _ := bytes.Cut(upload, []byte("\n"))
	if err != nil || json.Unmarshal(description, &served) != nil ||
		rewrite.SplitURL(served.URL).Origin() != q.parts.Origin() {
		return nil, refusal(http.StatusBadRequest, "that is no page or worker of this origin")
	}
	inner := &request{Request: q.Clone(q.Context()), began: q.began, reader: q.reader, era: q.era, destination: served.Destination}
	inner.Method, inner.Header["Referer"] = http.MethodGet, []string{served.Referrer}
	for _, name := range []string{"Origin", "Sec-Fetch-Site", "Content-Type"} {
		delete(inner.Header, name)
	}
	url, _, _ := strings.Cut(served.URL, "#")
	inner.setURL(url)
	worker, _ := q.reader.announcedWorker(url)
	inner.isModule = worker.isModule

	r, fetched := q.reader.takeUnspliced(url)
	if !fetched {
		q.reader.join(inner)
		capture := q.era.source.served(inner)
		if capture == nil {
			return nil, refusal(http.StatusForbidden, "this site is not being recorded")
		}
		r = realmOf(inner, capture)
	}

	a := &answer{status: http.StatusOK, header: http.Header{}, body: bytes.NewReader(body), length: -1}
	for _, field := range served.Headers {
		a.header.Add(field[0], field[1])
	}
	delete(a.header, "Content-Encoding") // the browser has decoded it
	if inner.visit == nil {
		inner.visit = q.reader.visitLabelled(r.visitLabel())
	}
	if err := p.splice(inner, a, &r); err != nil {
		return nil, err
	}
	fields := [][2]string{}
	for name, value := range warcstore.NewHead("", a.header).Fields() {
		fields = append(fields, [2]string{name, value})
	}
	encoded, err := json.Marshal(fields)
	a.header = http.Header{"Content-Type": {"application/octet-stream"}, "Reprise-Headers": {string(encoded)}}
	return a, err
}
