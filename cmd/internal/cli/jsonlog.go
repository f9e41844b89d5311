package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy"
)

// logFormat is the flag that turns a terminal's log into JSON Lines.
type logFormat struct{ terminal *terminal }

func (logFormat) Type() string   { return "format" }
func (logFormat) String() string { return "text" }

func (f logFormat) Set(text string) error {
	switch t := f.terminal; strings.ToLower(text) {
	case "json":
		t.events, t.live = slog.New(slog.NewJSONHandler(escapedJSON{t.log}, nil)), false
	case "text":
		t.events = nil
	default:
		return errors.New("write text or json")
	}
	return nil
}

// escapedJSON is given one whole line at a time.
type escapedJSON struct{ io.Writer }

func (w escapedJSON) Write(line []byte) (int, error) {
	text := string(line)
	if strings.ContainsFunc(text, func(r rune) bool { return r >= 0x7f }) {
		text = escapeInJSON(text)
	}
	_, err := io.WriteString(w.Writer, text)
	return len(line), err
}

func (t *terminal) logProblem(p *problem) {
	switch {
	case p.error == nil && p.hint != "":
		t.events.Info(p.hint)
	case p.hint != "":
		t.events.Error(p.Error(), "hint", p.hint)
	case p.error != nil:
		t.events.Error(p.Error())
	}
}

func (t *terminal) logFetch(fetch proxy.Fetch) {
	if fetch.Outcome == proxy.Unkept || fetch.Outcome == proxy.BrowserTraffic { // what is not recorded is not logged either
		return
	}
	fields := []slog.Attr{
		slog.String("client", fetch.Client), slog.String("method", fetch.Method), slog.String("url", fetch.URL),
		slog.String("outcome", string(fetch.Outcome)), slog.Int("status", fetch.Status), slog.Int64("bytes", fetch.Size),
		slog.Float64("seconds", time.Since(fetch.Time).Round(time.Microsecond).Seconds()),
	}
	if !fetch.Visit.IsZero() {
		fields = append(fields, slog.String("visit", fetch.Visit.String()))
	}
	if fetch.Detail != "" {
		fields = append(fields, slog.String("detail", fetch.Detail))
	}
	t.events.LogAttrs(context.Background(), slog.LevelInfo, "request", fields...)
}
