package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/fetchset"
)

const (
	// A step's element is waited for as long as the curator waited, within these bounds.
	leastPatience = 2 * time.Second
	mostPatience  = 15 * time.Second
	// responseTime is how long a page has to respond to a step as it did.
	responseTime = 2500 * time.Millisecond
	stepRest     = 100 * time.Millisecond
)

// performer does a curator's steps again.
type performer struct {
	*trial
	isOtherScreen bool
	lastAt        float64
	// isStopped says that no later step can be tried, and hasLeft that the page has gone.
	isStopped, hasLeft bool
}

func describeStep(step inject.Step) string {
	what := step.Tag
	switch {
	case step.Action == inject.Scroll:
		return "scroll to " + Percent(max(step.X, step.Y))
	case step.Action == inject.Press && step.Value != nil:
		return "press " + strings.Replace(*step.Value, " ", "Space", 1)
	case step.Label != "":
		what = "“" + step.Label + "”"
	case len(step.Path) > 0:
		selectors := strings.Split(step.Path[len(step.Path)-1], ">")
		what = strings.ReplaceAll(strings.Join(selectors[max(len(selectors)-3, 0):], " > "), ":nth-of-type(1)", "")
	}
	if step.Action == inject.Type || step.Action == inject.Choose {
		what = "in " + what
	}
	return string(step.Action) + " " + what
}

func (p *performer) perform(ctx context.Context, steps []inject.Step) error {
	tally := &p.result.Interaction
	for _, step := range steps {
		if !p.isStopped {
			err := p.within(ctx, func(ctx context.Context) (err error) {
				isOwn, err := p.isOnOwnPage(ctx)
				p.hasLeft = !isOwn
				return err
			})
			if err != nil {
				return err
			}
		}
		if p.isStopped = p.isStopped || p.hasLeft || step.Action == inject.Type && step.Value == nil; p.isStopped {
			tally.Untried++
			continue
		}
		var failure string
		if err := p.within(ctx, func(ctx context.Context) (err error) { failure, err = p.try(ctx, step); return err }); err != nil {
			return err
		}
		if tally.Steps = append(tally.Steps, StepOutcome{describeStep(step), failure}); failure == "" {
			tally.Worked++
		} else {
			tally.Failed++
		}
	}
	return nil
}

// try returns why a step did not work, or "".
func (p *performer) try(ctx context.Context, step inject.Step) (failure string, err error) {
	patience := min(leastPatience+time.Duration(step.At-p.lastAt)*time.Millisecond, mostPatience)
	if p.lastAt = step.At; step.Action == inject.Hover {
		patience = 0 // it may have been a mere passing
	}
	if err := p.tab.Call(ctx, probeScript, "watchResponse", nil); err != nil {
		return "", err
	}
	requests, incidents := p.observed()
	err = p.tab.Perform(ctx, step, browser.Manner{Patience: patience, OtherScreen: p.isOtherScreen})
	if obstacle, ok := errors.AsType[browser.Obstacle](err); ok && step.Action != inject.Hover {
		return string(obstacle), nil
	} else if errors.Is(err, browser.ErrGone) || ctx.Err() != nil {
		return "", cmp.Or(err, ctx.Err())
	} // any other error is the page's going away under the step

	caused := func() []fetchset.Request {
		now, _ := p.observed()
		return slices.DeleteFunc(now[len(requests):], fetchset.Request.IsApart)
	}
	responded := false
	for began := time.Now(); !responded && (step.Effect != inject.NoEffect && time.Since(began) < responseTime || time.Since(began) < stepRest); {
		if err := cmp.Or(p.tab.Settle(ctx, stepRest), p.tab.Call(ctx, probeScript, "hasResponded", &responded)); err != nil {
			return "", err
		}
		responded = responded || slices.ContainsFunc(caused(), func(r fetchset.Request) bool { return r.Type == "empty" || r.Role.IsNavigation() })
	}
	isOwn, err := p.isOnOwnPage(ctx)
	if p.hasLeft = !isOwn; p.hasLeft {
		p.forgetNextPage(len(requests), len(incidents))
	}
	failed := slices.DeleteFunc(caused(), func(r fetchset.Request) bool { return !r.IsUnanswered() })
	p.result.Interaction.FailedFetches += len(failed)
	switch {
	case len(failed) == 1:
		return "the collection lacks " + failed[0].String(), err
	case len(failed) > 1:
		return fmt.Sprintf("the collection lacks %s and %d more", failed[0], len(failed)-1), err
	case step.Effect != inject.NoEffect && !responded:
		return "nothing happened, though something did in the recording", err
	}
	return "", err
}

// forgetNextPage drops what the page that a step led to has done, since it has a trial of its own, unless it answers a form.
func (t *trial) forgetNextPage(requests, incidents int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	later := t.requests[requests:]
	var navigations []fetchset.Request
	for _, r := range later {
		if r.Role.IsNavigation() && (navigations == nil || r.Visit == navigations[0].Visit) {
			r.Replays = ""
			navigations = append(navigations, r)
		}
	}
	if len(navigations) > 0 && navigations[len(navigations)-1].Method != http.MethodGet {
		return
	}
	// The curator may have paused before it, or removed it since.
	if len(navigations) == 1 && navigations[0].Outcome == proxy.Missed {
		t.result.Interaction.LeadsOutside, navigations[0].Outcome = navigations[0].URL, proxy.Unkept
	}
	own := slices.DeleteFunc(slices.Clone(later), func(r fetchset.Request) bool { return r.Visit != t.requests[0].Visit })
	t.requests, t.incidents, t.isOver = slices.Concat(t.requests[:requests], own, navigations), t.incidents[:incidents], true
}
