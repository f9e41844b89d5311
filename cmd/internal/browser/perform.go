package browser

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/inject"
)

// A key has its names and numbers in each protocol.
type key struct {
	name, code      string
	number          int
	webDriver, text string
}

var keys = []key{
	{"Enter", "Enter", 13, "\ue006", "\r"}, {"Tab", "Tab", 9, "\ue004", ""}, {"Escape", "Escape", 27, "\ue00c", ""}, {" ", "Space", 32, " ", " "},
	{"PageUp", "PageUp", 33, "\ue00e", ""}, {"PageDown", "PageDown", 34, "\ue00f", ""}, {"End", "End", 35, "\ue010", ""}, {"Home", "Home", 36, "\ue011", ""},
	{"ArrowLeft", "ArrowLeft", 37, "\ue012", ""}, {"ArrowUp", "ArrowUp", 38, "\ue013", ""},
	{"ArrowRight", "ArrowRight", 39, "\ue014", ""}, {"ArrowDown", "ArrowDown", 40, "\ue015", ""},
}

func keyNamed(name string) (key, error) {
	var known []string
	for _, k := range keys {
		if name == k.name || strings.EqualFold(name, k.code) {
			return k, nil
		}
		known = append(known, k.code)
	}
	return key{}, fmt.Errorf("%q is none of the keys %s", name, strings.Join(known, ", "))
}

// CheckKey reports whether a step can press a key.
func CheckKey(name string) error {
	_, err := keyNamed(name)
	return err
}

// An Obstacle is why a step could not be done.
type Obstacle string

func (o Obstacle) Error() string { return string(o) }

// Manner says how a step is to be done.
type Manner struct {
	// Patience is how long to wait for the step's element.
	Patience time.Duration
	// OtherScreen says that the step was made on another screen. Its element may then be
	// out of reach, and is operated by script; and its distances are taken as fractions.
	OtherScreen bool
}

// aim is where a step's element is, as page.js finds it.
type aim struct {
	Obstacle Obstacle
	Exists   bool
	// ByScript says that a pointer would hit something else inside it.
	ByScript bool
	// X and Y are the point to act on. With an obstacle, hovering there may remove it.
	X, Y float64
}

// Await waits until a step's element can be reached. If it cannot, the error is an [Obstacle].
func (t *Tab) Await(ctx context.Context, step inject.Step, patience time.Duration) error {
	_, err := t.aimAt(ctx, step, Manner{Patience: patience})
	return err
}

func (t *Tab) aimAt(ctx context.Context, step inject.Step, manner Manner) (aim, error) {
	for began := time.Now(); ; {
		var found aim
		switch err := t.Call(ctx, pageScript, "aimAt", &found, step); {
		case err != nil || found.Obstacle == "":
			return found, err
		case time.Since(began) >= manner.Patience || found.Exists && manner.OtherScreen:
			return found, found.Obstacle
		case found.X > 0:
			if err := t.page.point(ctx, found.X, found.Y, false); err != nil {
				return found, err
			}
		}
		if !Pause(ctx, 4*pollInterval) {
			return found, context.Cause(ctx)
		}
	}
}

// Perform does a step as a person would. If the page does not allow that, the error is an [Obstacle].
func (t *Tab) Perform(ctx context.Context, step inject.Step, manner Manner) error {
	var found aim
	if step.Action == inject.Scroll {
		return t.callOnce(ctx, pageScript, "scrollAsIn", nil, step, manner.OtherScreen)
	} else if step.Path != nil || step.Label != "" {
		var err error
		if found, err = t.aimAt(ctx, step, manner); err != nil && (!errors.Is(err, found.Obstacle) || !found.Exists || !manner.OtherScreen) {
			return err
		}
	}
	if isPointed := step.Action == inject.Click || step.Action == inject.Hover; isPointed && found.Obstacle == "" && !found.ByScript {
		if err := t.page.point(ctx, found.X, found.Y, false); err != nil || step.Action == inject.Hover {
			return err
		}
		// The pointer's coming may have moved things.
		if moved, err := t.aimAt(ctx, step, Manner{}); err == nil {
			found = moved
		}
		return t.page.point(ctx, found.X, found.Y, true)
	}
	if err := t.callOnce(ctx, pageScript, "operate", nil, step); err != nil {
		return err
	}
	name := "End" // after typing, for the pages that listen to keys
	if step.Action == inject.Press && step.Value != nil {
		name = *step.Value
	} else if step.Action != inject.Type {
		return nil
	}
	k, err := keyNamed(name)
	if err != nil {
		return Obstacle(err.Error())
	}
	return t.page.press(ctx, k)
}

// CheckSelector reports whether the browser understands a CSS selector.
func (t *Tab) CheckSelector(ctx context.Context, selector string) (valid bool, err error) {
	err = t.Call(ctx, pageScript, "isSelector", &valid, selector)
	return valid, err
}
