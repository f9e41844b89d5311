package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// terminal sends results to stdout, and progress and problems to stderr. No
// text that passes through it can act as a control code.
type terminal struct {
	out, log *os.File
	// live says that log can show a status line that changes.
	live bool
	// events, if set, takes all that would go to log.
	events *slog.Logger

	mu     sync.Mutex
	status string
}

func newTerminal(out, log *os.File) *terminal {
	return &terminal{out: out, log: log, live: term.IsTerminal(int(log.Fd())) && os.Getenv("TERM") != "dumb"}
}

// printable spells out control characters, and those that reorder text.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// line formats one line. Only format itself can hold a line break or a tab.
func line(format string, args ...any) string {
	for i, arg := range args {
		switch arg.(type) {
		case int, int64:
		default:
			args[i] = printable(fmt.Sprint(arg))
		}
	}
	return fmt.Sprintf(format, args...) + "\n"
}

// print writes a line of results.
func (t *terminal) print(format string, args ...any) { _, _ = t.out.WriteString(line(format, args...)) }

// say writes a line of progress, above the status line.
func (t *terminal) say(format string, args ...any) {
	if t.events != nil {
		t.events.Info(strings.TrimSpace(line(format, args...)))
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.redraw(line(format, args...), t.status)
}

func (t *terminal) setStatus(status string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live && status != t.status {
		t.redraw("", status)
	}
}

func (t *terminal) redraw(above, status string) {
	if t.status != "" {
		above = "\r\x1b[K" + above
	}
	t.status = status
	shown := []rune(printable(status))
	if width, _, err := term.GetSize(int(t.log.Fd())); err == nil && width > 0 {
		shown = shown[:min(len(shown), width-1)]
	}
	_, _ = t.log.WriteString(above + string(shown))
}

func (t *terminal) report(p *problem) {
	if t.events != nil {
		t.logProblem(p)
		return
	}
	if p.error != nil {
		t.say("reprise: %s", strings.ReplaceAll(p.Error(), "\n", "; "))
	}
	if p.hint != "" {
		t.say("hint: %s", p.hint)
	}
}

func (t *terminal) warn(err error) { t.report(problemOf(err)) }

// progress returns a function that shows how far some work has got, if it takes long enough to notice.
func (t *terminal) progress(work string) func(done, total int64) {
	interval := 2 * time.Second
	if t.live {
		interval = 100 * time.Millisecond
	}
	due := time.Now().Add(min(interval, 300*time.Millisecond))
	return func(done, total int64) {
		if done == total {
			t.setStatus("")
		}
		if done == total || time.Now().Before(due) {
			return
		}
		due = time.Now().Add(interval)
		if text := fmt.Sprintf("%s: %s of %s (%d%%)", work, byteSize(done), byteSize(total), 100*done/total); t.live {
			t.setStatus(text)
		} else {
			t.say("%s", text)
		}
	}
}

// jsonText renders a value on one line, with the characters that a terminal may act on escaped.
func jsonText(value any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return escapeInJSON(strings.TrimSuffix(b.String(), "\n")), err
}

func escapeInJSON(text string) string {
	return unsafeInJSON.ReplaceAllStringFunc(text, func(r string) string { return fmt.Sprintf(`\u%04x`, []rune(r)[0]) })
}

var unsafeInJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

func (t *terminal) printJSON(value any) error {
	text, err := jsonText(value)
	if err == nil {
		_, err = t.out.WriteString(text + "\n")
	}
	return err
}

// listing writes rows as they come: a table, or a JSON array with an element on each line.
type listing struct {
	out     *bufio.Writer
	asJSON  bool
	heading string
	rows    int
}

func newListing(out io.Writer, asJSON bool, heading string) *listing {
	return &listing{out: bufio.NewWriter(out), asJSON: asJSON, heading: heading}
}

func (l *listing) add(row fmt.Stringer) error {
	l.rows++
	text, before := "", ""
	var err error
	switch {
	case !l.asJSON:
		if text = row.String(); l.rows == 1 {
			before = l.heading
		}
	case l.rows == 1:
		before = "[\n"
		text, err = jsonText(row)
	default:
		before = ",\n"
		text, err = jsonText(row)
	}
	if err == nil {
		_, err = l.out.WriteString(before + text)
	}
	return err
}

func (l *listing) close() error {
	if l.asJSON && l.rows == 0 {
		_, _ = l.out.WriteString("[]\n") // Flush returns any error
	} else if l.asJSON {
		_, _ = l.out.WriteString("\n]\n")
	}
	return l.out.Flush()
}

func byteSize(n int64) string { return humanize.Bytes(uint64(max(n, 0))) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes text for a command that the user may paste.
func shellWord(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
