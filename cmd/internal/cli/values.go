package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/rewrite"
)

// dateForms gives each way to type a date, and the length of the period that it names.
var dateForms = []struct {
	layouts []string
	end     func(time.Time) time.Time
}{
	{[]string{"2006"}, func(t time.Time) time.Time { return t.AddDate(1, 0, 0) }},
	{[]string{"2006-1", "200601", "January 2006", "Jan 2006"}, func(t time.Time) time.Time { return t.AddDate(0, 1, 0) }},
	{
		[]string{"2006-1-2", "20060102", "2006/1/2", "2006.1.2", "2 January 2006", "2 Jan 2006", "January 2, 2006", "Jan 2, 2006"},
		func(t time.Time) time.Time { return t.AddDate(0, 0, 1) },
	},
	{[]string{"2006010215"}, func(t time.Time) time.Time { return t.Add(time.Hour) }},
	{[]string{"200601021504", "2006-01-02T15:04", "2006-01-02 15:04", "2006-01-02T15:04Z07:00"}, func(t time.Time) time.Time { return t.Add(time.Minute) }},
	{
		[]string{
			"20060102150405", time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", time.DateTime, "2006-01-02 15:04:05Z07:00",
			"2006-01-02 15:04:05 UTC", http.TimeFormat, time.RFC1123Z, "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC,
		},
		func(t time.Time) time.Time {
			if t.Nanosecond() != 0 {
				return t
			}
			return t.Add(time.Second)
		},
	},
}

// parseDate returns the middle of the period that text names. So any time
// within the period is nearer than any outside it.
func parseDate(text string) (time.Time, error) {
	start, end, err := parsePeriod(text)
	return start.Add(end.Sub(start) / 2), err
}

// parsePeriod reads a date in UTC, unless it gives a zone.
func parsePeriod(text string) (start, end time.Time, _ error) {
	spelt := strings.ToUpper(strings.Join(strings.Fields(text), " "))
	for _, form := range dateForms {
		for _, layout := range form.layouts {
			if start, err := time.Parse(layout, spelt); err == nil {
				return start, form.end(start), nil
			}
		}
	}
	return start, end, usageProblem(fmt.Errorf("%q is not a date", text),
		"write the year first, as in 2027, 2027-01-02, 20270102150405 or 2027-01-02T15:04:05Z")
}

// parseDates returns the bounds that --from and --to give. until is not included, and either may be zero.
func parseDates(fromText, toText string) (from, until time.Time, _ error) {
	var fromErr, toErr error
	if fromText != "" {
		from, _, fromErr = parsePeriod(fromText)
	}
	if toText != "" {
		_, until, toErr = parsePeriod(toText)
	}
	return from, until, cmp.Or(fromErr, toErr)
}

// optionalDate returns the zero time for "".
func optionalDate(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	return parseDate(text)
}

func parseURL(text string) ([]string, error) {
	urls, err := rewrite.TypedURLs(text)
	if err != nil {
		return nil, usageProblem(err, "write it as example.com/page or https://example.com/page")
	}
	return urls, nil
}

func parsePatterns(flag string, texts []string) (rewrite.Patterns, error) {
	patterns, err := rewrite.ParsePatterns(texts)
	if err != nil {
		return nil, usageProblem(fmt.Errorf("%s: %w", flag, err), "give part of a URL, with * for anything, or a regular expression")
	}
	return patterns, nil
}

// parseHosts takes names, or whole URLs, since people paste those.
func parseHosts(texts []string) ([]string, error) {
	var hosts []string
	for _, text := range texts {
		host, err := rewrite.TypedHost(text)
		if err != nil {
			return nil, usageProblem(err, "write it as example.com")
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// parseAuth returns "user:password" from --auth, from the file that it names, or from the environment.
func parseAuth(flag string) (string, error) {
	auth := flag
	if path, isFile := strings.CutPrefix(flag, "@"); isFile {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", failed(err, "--auth @FILE needs a file that holds USER:PASSWORD")
		}
		auth = strings.Trim(string(text), "\ufeff\r\n")
	} else if flag == "" {
		auth = os.Getenv("REPRISE_AUTH")
	}
	if _, password, _ := strings.Cut(auth, ":"); password == "" && auth+flag != "" {
		return "", usageProblem(errors.New("the proxy credentials have no password"), "give them as USER:PASSWORD")
	}
	return auth, nil
}
