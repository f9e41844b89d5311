package main

import (
	"bytes"
	"errors"
	"image/color"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/proxytest"
)

// The page reports all that it can see of itself, and whatever passes the functions that it has patched.
const pryingPage = `<!doctype html><link rel=icon href=data:,><meta http-equiv=Content-Security-Policy content="default-src 'self'; script-src 'unsafe-inline'">
<body><p>Text</p><script>
let seen = '';
new MutationObserver((changes) => seen += changes.length).observe(document, {subtree: true, childList: true, attributes: true});
for (const [owner, name] of [[JSON, 'parse'], [Element.prototype, 'setAttribute'], [Node.prototype, 'appendChild'], [XMLHttpRequest.prototype, 'send']]) {
	const native = owner[name];
	owner[name] = function (...args) { seen += args; return native.apply(this, args) };
}
setTimeout(() => fetch('/saw?' + encodeURIComponent([seen.match(/Record|Paus|Replay|badge/), document.querySelectorAll('*').length, document.body.shadowRoot,
	document.body.innerText, document.elementFromPoint(20, innerHeight - 20).localName, window.find('Record')])), 1200);
</script></body>`

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s never came", what)
		}
	}
}

func TestTheBadgeShowsTheModeAndThePageCannotReadIt(t *testing.T) {
	eachBrowser(t, func(t *testing.T, name string) {
		s, dir := newSite(t, map[string]string{"/": pryingPage, "/saw": ""}), t.TempDir()
		recorder := proxytest.NewRecorder(dir, func(o *proxy.RecordOptions) { o.Origins.Dial = loopbackOnly })
		p := recorder.Proxy
		check(p.SetMode(proxy.PauseMode))
		driver := must(must(browser.Find(name)).Drive(t.Context(), browser.Options{Proxy: p.URL(), Trust: p.Trust()}))
		defer func() { check(errors.Join(driver.Close(), recorder.Close())) }()
		port := must(p.OpenPort(proxy.PortOptions{Attended: true}))
		tab := must(driver.NewTab(t.Context(), browser.TabOptions{Proxy: port.URL(), Screen: browser.Screen{Width: 800, Height: 300, Scale: 1}}))
		shows := func(what string, want color.RGBA) {
			t.Helper()
			eventually(t, "the badge for "+what, func() bool {
				shot, _ := tab.Screenshot(t.Context()) // the page may be reloading
				picture, err := png.Decode(bytes.NewReader(shot))
				return err == nil && color.RGBAModel.Convert(picture.At(15, 278)) == want
			})
		}
		const unseen = "/saw?%2C7%2C%2CText%2Chtml%2Cfalse"
		check(tab.Open(t.Context(), s.URL))
		shows("a pause", color.RGBA{0x4a, 0x53, 0x61, 255})
		eventually(t, "the page's report", func() bool { return s.countHits(unseen) == 1 })

		check(p.SetMode(proxy.RecordMode))
		shows("a page that is not being recorded", color.RGBA{0x8a, 0x52, 0, 255})
		if !p.ReloadOnScreen() || p.OnScreen() != s.URL+"/" {
			t.Errorf("the page on screen is %q", p.OnScreen())
		}
		shows("recording", color.RGBA{0xc0, 0x26, 0x1c, 255})
		eventually(t, "the recorded page's report", func() bool { return s.countHits(unseen) == 2 })

		check(p.SetMode(proxy.ReplayMode))
		check(tab.Open(t.Context(), s.URL+"/"))
		shows("replay", color.RGBA{0x1f, 0x5f, 0xbf, 255})
		expectIn(t, strings.ReplaceAll(string(warcText(t, dir)), "|badge", ""), "!badge")
	})
}

func TestOpenTrustsAnotherReprisesCertificate(t *testing.T) {
	needSignals(t)
	eachBrowser(t, func(t *testing.T, name string) {
		dir := t.TempDir()
		check(os.WriteFile(filepath.Join(dir, "site.har"), []byte(`{"log":{"entries":[{"startedDateTime":"2027-01-01T00:00:00Z",
			"request":{"method":"GET","url":"https://site.test/"},"response":{"status":200,"content":{"mimeType":"text/html","text":"<img src=/shown>"},
			"headers":[{"name":"Content-Type","value":"text/html"}]}}]}}`), 0o600))
		s := must(startServer("", []string{"REPRISE_HOME=" + t.TempDir()}, "replay", dir))
		defer func() { check(s.stop()) }()
		opened := command(t, "open", s.address, "site.test", "--browser", name, "--headless")
		check(opened.Start())
		eventually(t, "the page's request", func() bool { return strings.Contains(s.log.String(), "missed: GET https://site.test/shown") })
		check(errors.Join(opened.Process.Signal(os.Interrupt), opened.Wait()))
	})
	other := newSite(t, nil)
	other.handle("/trust.json", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"leafPin":"x,y"}`)) })
	_, log := reprise(t, 1, "open", other.URL, "--headless")
	expectIn(t, log, "it does not answer as reprise does")
}
