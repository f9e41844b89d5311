package browser

import (
	"context"
	"math"
	"path/filepath"
	"regexp"
	"strings"
)

var bidiArgs = []string{"--remote-debugging-port", "0"}

// bidi drives Firefox, by WebDriver BiDi.
type bidi struct{ conn *connection }

func attachBiDi(ctx context.Context, b *Browser) (*connection, protocol, error) {
	port, err := b.awaitFile(ctx, filepath.Join(b.profile, "WebDriverBiDiServer.json"), regexp.MustCompile(`"ws_port":\s*(\d+)\D`))
	if err != nil {
		return nil, nil, err
	}
	conn, err := connect(ctx, "ws://127.0.0.1:"+port[1]+"/session", func(message) {})
	if err != nil {
		return nil, nil, err
	}
	capabilities := object{"alwaysMatch": object{"unhandledPromptBehavior": object{"default": "accept", "file": "dismiss"}}}
	return conn, bidi{conn}, conn.call(ctx, "", "session.new", object{"capabilities": capabilities}, nil)
}

type bidiPage struct {
	conn             *connection
	user, tabContext string
}

func (b bidi) openPage(ctx context.Context, options TabOptions) (page, error) {
	route := object{"proxyType": "direct"}
	if options.Proxy != nil {
		route = object{"proxyType": "manual", "httpProxy": options.Proxy.Host, "sslProxy": options.Proxy.Host}
	}
	var made struct{ UserContext, Context string }
	err := b.conn.call(ctx, "", "browser.createUserContext", object{"proxy": route}, &made)
	if err == nil {
		// Firefox draws no frames for a tab that is behind another.
		err = b.conn.call(ctx, "", "browsingContext.create", object{"type": "window", "userContext": made.UserContext}, &made)
	}
	if err != nil {
		return nil, err
	}
	p, screen := bidiPage{b.conn, made.UserContext, made.Context}, options.Screen
	return p, p.call(ctx, "browsingContext.setViewport", object{"viewport": object{"width": screen.Width, "height": screen.Height}, "devicePixelRatio": screen.Scale}, nil)
}

func (p bidiPage) call(ctx context.Context, method string, params object, result any) error {
	params["context"] = p.tabContext
	return p.conn.call(ctx, "", method, params, result)
}

func (p bidiPage) navigate(ctx context.Context, url string) error {
	err := p.call(ctx, "browsingContext.navigate", object{"url": url, "wait": "interactive"}, nil)
	if err != nil && strings.Contains(err.Error(), "NS_BINDING_ABORTED") { // the page has already gone on to another
		return nil
	}
	return err
}

func (p bidiPage) evaluate(ctx context.Context, expression string, apart bool) (string, error) {
	target := object{"context": p.tabContext}
	if apart {
		target["sandbox"] = "reprise"
	}
	var reply struct {
		Result           struct{ Value any }
		ExceptionDetails *struct{ Text string }
	}
	if err := p.conn.call(ctx, "", "script.evaluate", object{"expression": expression, "target": target, "awaitPromise": true}, &reply); err != nil {
		return "", err
	} else if reply.ExceptionDetails != nil {
		return "", scriptFailure(reply.ExceptionDetails.Text)
	}
	text, _ := reply.Result.Value.(string)
	return text, nil
}

func (p bidiPage) screenshot(ctx context.Context) ([]byte, error) {
	var picture struct{ Data []byte }
	err := p.call(ctx, "browsingContext.captureScreenshot", object{}, &picture)
	return picture.Data, err
}

func (p bidiPage) perform(ctx context.Context, device string, actions ...object) error {
	return p.call(ctx, "input.performActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (p bidiPage) point(ctx context.Context, x, y float64, click bool) error {
	actions := []object{{"type": "pointerMove", "x": math.Floor(x), "y": math.Floor(y)}}
	if click {
		actions = append(actions, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
	}
	return p.perform(ctx, "pointer", actions...)
}

func (p bidiPage) press(ctx context.Context, k key) error {
	return p.perform(ctx, "key", object{"type": "keyDown", "value": k.webDriver}, object{"type": "keyUp", "value": k.webDriver})
}

func (p bidiPage) close(ctx context.Context) error {
	return p.conn.call(ctx, "", "browser.removeUserContext", object{"userContext": p.user}, nil)
}
