package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"
)

var devToolsArgs = []string{
	"--remote-debugging-port=0", "--hide-scrollbars", "--mute-audio", "--disable-dev-shm-usage",
	"--disable-background-timer-throttling", "--disable-renderer-backgrounding", "--disable-backgrounding-occluded-windows",
	"--disable-back-forward-cache",
}

// devTools drives the Chromium family.
type devTools struct {
	conn    *connection
	profile string
	// pages has each page by its session, its target and its browser context.
	pages sync.Map
}

func attachDevTools(ctx context.Context, b *Browser) (*connection, protocol, error) {
	address, err := b.awaitFile(ctx, filepath.Join(b.profile, "DevToolsActivePort"), regexp.MustCompile(`(\d+)\s+(/\S+-\w{12})`))
	if err != nil {
		return nil, nil, err
	}
	d := &devTools{profile: b.profile}
	if d.conn, err = connect(ctx, "ws://127.0.0.1:"+address[1]+address[2], d.onEvent); err != nil {
		return nil, nil, err
	}
	return d.conn, d, d.conn.call(ctx, "", "Target.setDiscoverTargets", object{"discover": true, "filter": []object{{"type": "page"}}}, nil)
}

func (d *devTools) onEvent(event message) {
	var params struct {
		TargetID   string
		TargetInfo struct{ TargetID, OpenerID, BrowserContextID string }
	}
	_ = json.Unmarshal(event.Params, &params) // an event of another shape names no page
	found, _ := d.pages.Load(cmp.Or(event.Session, params.TargetID, params.TargetInfo.BrowserContextID))
	p, ok := found.(*devToolsPage)
	switch {
	case !ok:
	case event.Method == "Page.javascriptDialogOpening":
		go p.call(p.life, "Page.handleJavaScriptDialog", object{"accept": true}, nil) //nolint:errcheck // the page may have gone
	case event.Method == "Target.targetCrashed", event.Method == "Target.targetDestroyed":
		p.end(fmt.Errorf("%w: the tab crashed", ErrGone))
	case event.Method == "Target.targetCreated" && params.TargetInfo.OpenerID != "":
		p.mu.Lock()
		defer p.mu.Unlock()
		p.popups = append(p.popups, params.TargetInfo.TargetID)
	}
}

type devToolsPage struct {
	*devTools
	context, target, session string
	life                     context.Context //nolint:containedctx // it spans the tab, not a call
	end                      context.CancelCauseFunc

	mu     sync.Mutex
	popups []string
}

func (d *devTools) openPage(ctx context.Context, options TabOptions) (page, error) {
	var made struct{ BrowserContextID, TargetID, SessionID string }
	route := "direct://"
	if options.Proxy != nil {
		route = options.Proxy.Host
	}
	err := d.conn.call(ctx, "", "Target.createBrowserContext", object{"proxyServer": route, "proxyBypassList": "<-loopback>"}, &made)
	if err == nil {
		err = d.conn.call(ctx, "", "Target.createTarget", object{"url": "about:blank", "browserContextId": made.BrowserContextID}, &made)
	}
	if err == nil {
		err = d.conn.call(ctx, "", "Target.attachToTarget", object{"targetId": made.TargetID, "flatten": true}, &made)
	}
	if err != nil {
		return nil, err
	}
	p := &devToolsPage{devTools: d, context: made.BrowserContextID, target: made.TargetID, session: made.SessionID}
	p.life, p.end = context.WithCancelCause(context.Background())
	for _, name := range []string{p.context, p.target, p.session} {
		d.pages.Store(name, p)
	}
	screen := options.Screen
	return p, cmp.Or(
		// A download that was refused would be recorded only in part.
		d.conn.call(ctx, "", "Browser.setDownloadBehavior", object{"behavior": "allowAndName", "browserContextId": p.context, "downloadPath": p.downloads()}, nil),
		p.call(ctx, "Page.enable", nil, nil),
		p.call(ctx, "Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil),
		p.call(ctx, "Emulation.setTouchEmulationEnabled", object{"enabled": screen.Mobile}, nil),
		p.call(ctx, "Emulation.setDeviceMetricsOverride", object{
			"width": screen.Width, "height": screen.Height, "screenWidth": screen.Width, "screenHeight": screen.Height,
			"deviceScaleFactor": screen.Scale, "mobile": screen.Mobile,
		}, nil),
	)
}

func (p *devToolsPage) downloads() string { return filepath.Join(p.profile, "downloads", p.context) }

// call also ends if the tab crashes, as no reply would come.
func (p *devToolsPage) call(ctx context.Context, method string, params object, result any) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.life, func() { cancel(context.Cause(p.life)) })()
	return p.conn.call(ctx, p.session, method, params, result)
}

func (p *devToolsPage) navigate(ctx context.Context, url string) error {
	p.mu.Lock()
	popups := p.popups
	p.popups = nil
	p.mu.Unlock()
	for _, popup := range popups {
		_ = p.conn.call(ctx, "", "Target.closeTarget", object{"targetId": popup}, nil) // it may have closed itself
	}
	_ = os.RemoveAll(p.downloads()) // else they go with the profile
	var result struct{ ErrorText string }
	switch err := p.call(ctx, "Page.navigate", object{"url": url}, &result); {
	case err != nil:
		return err
	case result.ErrorText == "net::ERR_ABORTED":
		return ErrNoDocument
	case result.ErrorText == "" || result.ErrorText == "net::ERR_HTTP_RESPONSE_CODE_FAILURE": // an error status with no body
		return nil
	}
	return errors.New("the browser could not load it: " + result.ErrorText)
}

func (p *devToolsPage) evaluate(ctx context.Context, expression string, apart bool) (string, error) {
	params := object{"expression": expression, "awaitPromise": true, "returnByValue": true}
	if apart {
		var world struct{ ExecutionContextID int }
		if err := p.call(ctx, "Page.createIsolatedWorld", object{"frameId": p.target, "worldName": "reprise"}, &world); err != nil {
			return "", err
		}
		params["contextId"] = world.ExecutionContextID
	}
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	if err := p.call(ctx, "Runtime.evaluate", params, &reply); err != nil {
		return "", err
	} else if reply.ExceptionDetails != nil {
		return "", scriptFailure(reply.ExceptionDetails.Exception.Description)
	}
	text, _ := reply.Result.Value.(string)
	return text, nil
}

// screenshot asks again if it must, since Chromium may never answer when the page navigates meanwhile.
func (p *devToolsPage) screenshot(ctx context.Context) ([]byte, error) {
	for patience := 3 * time.Second; ; patience *= 2 {
		var picture struct{ Data []byte }
		attempt, cancel := context.WithTimeout(ctx, patience)
		err := p.call(attempt, "Page.captureScreenshot", object{"format": "png"}, &picture)
		isUnanswered := err != nil && attempt.Err() != nil && ctx.Err() == nil
		if cancel(); !isUnanswered {
			return picture.Data, err
		}
	}
}

func (p *devToolsPage) point(ctx context.Context, x, y float64, click bool) error {
	err := p.call(ctx, "Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": x, "y": y}, nil)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		if click && err == nil {
			err = p.call(ctx, "Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
		}
	}
	return err
}

func (p *devToolsPage) press(ctx context.Context, k key) error {
	event := func(kind, text string) error {
		return p.call(ctx, "Input.dispatchKeyEvent", object{"type": kind, "key": k.name, "code": k.code, "windowsVirtualKeyCode": k.number, "text": text}, nil)
	}
	return cmp.Or(event("keyDown", k.text), event("keyUp", ""))
}

func (p *devToolsPage) close(ctx context.Context) error {
	for _, name := range []string{p.context, p.target, p.session} {
		p.pages.Delete(name)
	}
	p.end(ErrGone)
	defer os.RemoveAll(p.downloads())
	return p.conn.call(ctx, "", "Target.disposeBrowserContext", object{"browserContextId": p.context}, nil)
}
