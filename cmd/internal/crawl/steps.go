package crawl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite"
)

const (
	wait inject.Action = "wait"
	// A step's element gets a moment to appear, and longer if the step is to wait for it.
	stepPatience = 500 * time.Millisecond
	waitPatience = 10 * time.Second
)

// A Step is one line of a steps file.
type Step struct {
	inject.Step
	// On is the pattern of the pages that it is for, or "" for all.
	On    string
	Pause time.Duration
	Line  int `json:"-"`
	pages rewrite.Patterns
}

// Word processors curl quotes.
var (
	quoted   = regexp.MustCompile(`^["“„'‘](.*)["”“'’]$`)
	typeInto = regexp.MustCompile(`(?i)^["“„'‘](.*?)["”“'’]\s+into\s+(.+)$`)
)

// ReadSteps reads a steps file. docs/crawling.md defines it.
func ReadSteps(name string, r io.Reader) (steps []Step, err error) {
	var section Step
	err = eachLine(name, r, func(number int, line string) (err error) {
		verb := strings.Fields(line)[0]
		rest, step := strings.TrimSpace(line[len(verb):]), section
		step.Action, step.Line = inject.Action(strings.ToLower(verb)), number
		if step.Action == "on" {
			section.On = rest
			section.pages, err = rewrite.ParsePatterns([]string{rest})
			return err
		}
		if err := step.parse(rest); err != nil {
			return err
		}
		steps = append(steps, step)
		return nil
	})
	if err == nil && len(steps) == 0 {
		err = fmt.Errorf("%s has no steps", name)
	}
	return steps, err
}

func (s *Step) parse(rest string) error {
	switch s.Action {
	case inject.Click, inject.Hover:
		s.X, s.Y = 0.5, 0.5
	case inject.Type:
		parts := typeInto.FindStringSubmatch(rest)
		if parts == nil {
			return errors.New(`write it as: type "TEXT" into ELEMENT`)
		}
		s.Value, rest = &parts[1], parts[2]
	case inject.Press:
		s.Value = &rest
		return browser.CheckKey(rest)
	case inject.Scroll:
		if rest != "" {
			return errors.New("scroll takes nothing after it")
		}
		return nil
	case wait:
		if rest != "" && rest[0] >= '0' && rest[0] <= '9' {
			var err error
			if s.Pause, err = time.ParseDuration(strings.ToLower(strings.Join(strings.Fields(rest), ""))); err != nil {
				return fmt.Errorf("%q is not a time such as 2s or 500ms", rest)
			}
			return nil
		}
	default:
		return fmt.Errorf("%s is none of on, click, hover, type, press, scroll and wait", strconv.Quote(string(s.Action)))
	}
	if text := quoted.FindStringSubmatch(rest); text != nil {
		s.Label = strings.Join(strings.Fields(text[1]), " ")
	} else if rest != "" {
		s.Path = []string{strings.Join(strings.Fields(rest), " ")}
	}
	if s.Label == "" && s.Path == nil {
		return fmt.Errorf(`%s needs a CSS selector, or an element's "text"`, s.Action)
	}
	return nil
}

// stepList is a crawl's steps, and which of them have been of use.
type stepList struct {
	steps []Step
	done  sync.Map // of lines
}

func newStepList(steps []Step) *stepList { return &stepList{steps: steps} }

// checkSelectors finds a mistyped selector before any page is crawled.
func (l *stepList) checkSelectors(ctx context.Context, driver *browser.Driver) error {
	if len(l.steps) == 0 {
		return nil
	}
	tab, err := driver.NewTab(ctx, browser.TabOptions{Screen: browser.Desktop})
	if err != nil {
		return err
	}
	defer tab.Close()
	for _, step := range l.steps {
		for _, selector := range step.Path {
			if valid, err := tab.CheckSelector(ctx, selector); err != nil {
				return err
			} else if !valid {
				return fmt.Errorf("line %d of the steps: %q is not a CSS selector; put an element's text in quotes", step.Line, selector)
			}
		}
	}
	return nil
}

func (l *stepList) forPage(url string) (steps []Step) {
	for _, step := range l.steps {
		if step.On == "" || step.pages.Match(url) {
			steps = append(steps, step)
		}
	}
	return steps
}

func (l *stepList) perform(ctx context.Context, tab *browser.Tab, step Step) (err error) {
	switch {
	case step.Action == inject.Scroll:
		err = tab.ScrollThrough(ctx)
	case step.Action != wait:
		err = tab.Perform(ctx, step.Step, browser.Manner{Patience: stepPatience})
	case step.Path != nil || step.Label != "":
		err = tab.Await(ctx, step.Step, waitPatience)
	}
	if err != nil {
		return err
	}
	l.done.Store(step.Line, true)
	return tab.Settle(ctx, max(step.Pause, browser.QuietTime))
}

func (l *stepList) idle() (idle []Step) {
	for _, step := range l.steps {
		if _, done := l.done.Load(step.Line); !done {
			idle = append(idle, step)
		}
	}
	return idle
}
