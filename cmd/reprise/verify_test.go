package main

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/cmd/internal/assess"
	"github.com/reprise-archive/reprise/cmd/internal/browser"
	"github.com/reprise-archive/reprise/cmd/internal/verify"
	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/proxy/proxytest"
)

type verification struct {
	Passed  bool
	Patched int
	Results []verify.Result
}

func (v verification) of(path string) verify.Result {
	return v.Results[slices.IndexFunc(v.Results, func(r verify.Result) bool { return strings.HasSuffix(r.URL, path) })]
}

func problemsOf(r verify.Result) string { return fmt.Sprint(r.Problems()) }

// article has its own copy of each resource, so that one can be taken from it alone.
func article(name string) string {
	return strings.ReplaceAll(`<!doctype html><meta name=viewport content="width=device-width"><title>The NAME page &lt;b&gt;</title>
		<link rel=stylesheet href=NAME-main.css><link rel=stylesheet media=print href=NAME-print.css><link rel=icon href=NAME-small-tab.png>
		<header><h1>Harbour News</h1><nav><a href=/>Home</a><a href=/>Weather</a></nav></header><main><div><img src=NAME-1.png></div>
		<h2>The tide turns</h2><p>`+strings.Repeat("The boats came in at dawn, low in the water. ", 30)+`
		<p>Share this <img src=NAME-small.png> with a friend.<p><button id=more>Show more</button><p id=extra></main>
		<script src=NAME-library.js></script><script src=NAME-button.js></script>
		<script>library.start()</script><script>throw new Error('always there')</script>`, "NAME", name)
}

func magazine(t *testing.T) *site {
	texts := map[string]string{}
	for _, name := range []string{"sound", "hero", "icon", "style", "print", "button", "script"} {
		texts["/"+name] = article(name)
		texts["/"+name+"-main.css"] = `body{margin:0;font:18px/1.5 sans-serif} header{display:flex;gap:2em;align-items:center;padding:0 2em;background:#123;color:#fff}
			a{color:#fff;padding:1em} main{max-width:1200px;margin:1em auto;padding:0 1em} img{max-width:100%} p,h2{margin:.7em 0} button{padding:.5em}`
		texts["/"+name+"-print.css"] = "header{display:none}"
		texts["/"+name+"-library.js"] = "window.library = {start() {}}"
		texts["/"+name+"-button.js"] = "more.onclick = () => extra.textContent = 'More news'"
	}
	return newSite(t, texts)
}

func TestEachMeasureCatchesItsFault(t *testing.T) {
	needChromium(t)
	s, dir := magazine(t), t.TempDir()
	args := []string{"crawl", dir, "--depth", "0", "--delay", "0", "--steps", writeFile(t, "steps", "on /button\nclick #more\non /sound\nclick #more")}
	for _, name := range []string{"sound", "hero", "icon", "style", "print", "button", "script"} {
		args = append(args, s.URL+"/"+name)
	}
	reprise(t, 0, args...)
	s.takeHits()
	holed := withHoles(t, dir, "hero-1.png", "icon-small.png", "style-main.css", "print-print.css", "button-button.js", "script-library.js", "sound-small-tab.png")
	report := filepath.Join(t.ArtifactDir(), "report.html")
	v := repriseJSON[verification](t, 1, "verify", holed, "--report", report)
	if hits := s.takeHits(); hits != nil {
		t.Errorf("verify reached the site: %v", hits)
	}

	for _, screen := range []verify.Screen{verify.Desktop, verify.Phone} {
		on := verification{Results: slices.DeleteFunc(slices.Clone(v.Results), func(r verify.Result) bool { return r.Screen != screen })}
		hero, icon, style, paper := on.of("/hero"), on.of("/icon"), on.of("/style"), on.of("/print")
		if hero.Damage < 0.1 || icon.Damage > 0.005 || style.Damage < 0.5 || paper.Damage > 0.005 {
			t.Errorf("%s damage: hero %.4f, icon %.4f, style %.4f, print %.4f", screen, hero.Damage, icon.Damage, style.Damage, paper.Damage)
		}
		if place := func(r verify.Result) int {
			return slices.IndexFunc(on.Results, func(other verify.Result) bool { return other.URL == r.URL })
		}; place(hero) > place(icon) || place(on.of("/sound")) != len(on.Results)-1 {
			t.Errorf("on the %s, the worst do not come first", screen)
		}
		if sound := on.of("/sound"); !sound.Passed || sound.Interaction.Worked == 0 || sound.Completeness.Score != 1 {
			t.Errorf("the sound page on the %s: %+v", screen, sound)
		}
		expectIn(t, problemsOf(hero), "missed: "+s.URL+"/hero-1.png", "!error")
		expectIn(t, problemsOf(icon), "missed: "+s.URL+"/icon-small.png", "!looks")
		expectIn(t, problemsOf(on.of("/button")), "step: click “Show more” (nothing happened")
		expectIn(t, problemsOf(on.of("/script")), "library is not defined", "!always there")
		if screen == verify.Desktop {
			expectIn(t, problemsOf(hero), "looks")
			expectIn(t, problemsOf(style), "looks")
		} else if hero.Visual != nil {
			t.Error("a phone was compared with a desktop's screenshot")
		}
	}
	expectIn(t, string(must(os.ReadFile(report))), "6 of 7 pages fall short", "The hero page &lt;b&gt;", "The difference, in red", "!<script", `!src="http`)

	out, _ := reprise(t, 1, "verify", holed, s.URL+"/hero", s.URL+"/icon", "--screen", "desktop", "--ignore", "*-small.png", "--junit")
	var junit struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	if check(xml.Unmarshal([]byte(out), &junit)); junit.Suite.Tests != 2 || junit.Suite.Failures != 1 {
		t.Errorf("the JUnit report is:\n%s", out)
	}
}

// curate records a page while it does steps there, as a person would.
func curate(t *testing.T, dir, url string, recordTyping bool, steps ...inject.Step) {
	t.Helper()
	recorder := proxytest.NewRecorder(dir, func(o *proxy.RecordOptions) {
		o.RecordTyping, o.Only = recordTyping, []string{"127.0.0.1"}
		o.Origins.Dial = loopbackOnly
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	driver := must(needChromium(t).Drive(ctx, browser.Options{Proxy: recorder.Proxy.URL(), Trust: recorder.Proxy.Trust()}))
	defer func() { check(errors.Join(driver.Close(), recorder.Close())) }()
	port := must(recorder.Proxy.OpenPort(proxy.PortOptions{}))
	tab := must(driver.NewTab(ctx, browser.TabOptions{Proxy: port.URL(), Screen: browser.Screen{Width: 1100, Height: 700, Scale: 1}, LastActive: port.LastActive}))
	check(tab.Open(ctx, url))
	for _, step := range steps {
		if step.X == 0 && step.Action != inject.Scroll {
			step.X, step.Y = 0.5, 0.5
		}
		check(tab.Perform(ctx, step, browser.Manner{Patience: 5 * time.Second}))
		check(tab.Settle(ctx, browser.QuietTime+100*time.Millisecond))
	}
	check(tab.FlushJournal(ctx))
}

func loopbackOnly(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		return nil, errors.New("the test has no web")
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func on(action inject.Action, selectors ...string) inject.Step {
	return inject.Step{Action: action, Path: selectors}
}

func with(step inject.Step, value string) inject.Step {
	step.Value = &value
	return step
}

const gallery = `<!doctype html><meta name=viewport content="width=device-width"><title>Gallery</title>
	<style>#menu ul{display:none} #menu:hover ul{display:block} @media (max-width:500px){#wide{display:none}}</style>
	<div id=menu>Menu<ul><li><a href=# onclick="ask('menu'); return false">Maps</a></ul></div>
	<button id=wide onclick="ask('wide')">Wide only</button><p id=tip onmouseover="ask('tip')">Tip</p>
	<label for=agree>Agree</label><input id=agree type=checkbox onchange="ask('agree' + checked)">
	<select onchange="ask(value)"><option>red<option>blue</select><div id=host></div>
	<div style="height:3000px"></div><img loading=lazy src=low.png width=50 height=50><a id=next href=/next>Next</a><pre id=log></pre><script>
	const ask = (what) => { log.append(' '); fetch('/data.txt?' + what + '=' + Math.random()).then(r => r.text()).then(text => log.append(text)) };
	addEventListener('keydown', (event) => event.key == 'ArrowRight' && ask('slide'));
	host.attachShadow({mode: 'open'}).innerHTML = '<button onclick="fetch(/data.txt/.source)">Inside</button>';
	</script>`

func TestVerifyRepeatsACuratorsSteps(t *testing.T) {
	s, dir := newSite(t, map[string]string{"/": gallery, "/data.txt": "data", "/next": links() + "<img src=next.png>"}), t.TempDir()
	curate(t, dir, s.URL, false,
		on(inject.Click, "#menu a"), on(inject.Click, "#wide"), on(inject.Hover, "#tip"), on(inject.Click, "label"), with(on(inject.Press), "ArrowRight"),
		on(inject.Click, "#host", "button"), inject.Step{Action: inject.Scroll, Top: 5000}, on(inject.Click, "#next"))
	eachBrowser(t, func(t *testing.T, name string) {
		v := repriseJSON[verification](t, 0, "verify", dir, s.URL, "--browser", name)
		for _, r := range v.Results {
			var steps []string
			for _, step := range r.Interaction.Steps {
				steps = append(steps, step.Step)
			}
			expectText(t, strings.Join(steps, ", "), "click “Maps”, click “Wide only”, hover “Tip”, click “Agree”, press ArrowRight, click “Inside”, scroll to 100%, click “Next”")
			if len(r.Completeness.Differences) > 0 {
				t.Errorf("on the %s: %v", r.Screen, r.Completeness.Differences)
			}
		}
	})
	// The next page's own hole is not this page's.
	v := repriseJSON[verification](t, 1, "verify", withHoles(t, dir, "/next.png"), "--screen", "desktop")
	if !v.of("/").Passed || v.of("/next").Passed {
		t.Errorf("%s, and %s", problemsOf(v.of("/")), problemsOf(v.of("/next")))
	}
	v = repriseJSON[verification](t, 1, "verify", withHoles(t, dir, "/data.txt"), s.URL, "--screen", "desktop")
	if expectIn(t, problemsOf(v.of("/")), "step: click “Inside” (the collection lacks "+s.URL+"/data.txt)"); v.of("/").Interaction.FailedFetches != 1 {
		t.Errorf("%+v", v.of("/").Interaction)
	}
	// A page that is gone is not fetched again for being the end of a step.
	s.takeHits()
	v = repriseJSON[verification](t, 0, "verify", withHoles(t, dir, "/next", "/low.png"), s.URL, "--screen", "desktop", "--patch")
	expectText(t, v.of("/").Interaction.LeadsOutside+fmt.Sprint(s.takeHits()), s.URL+"/next[/low.png]")
}

func TestTypingIsKeptOnlyOnRequestAndNeverACredential(t *testing.T) {
	s := newSite(t, map[string]string{"/in": "-> /home", "/home": links(), "/": links() + `<input id=note oninput="0"><div id=draft contenteditable></div>
		<form method=post action=/in><input type=password id=a name=password><button type=button id=show onclick="a.type='text'">Show</button>
		<input id=b autocomplete=one-time-code><label>Your API key <input id=c></label></form>`})
	steps := []inject.Step{
		with(on(inject.Type, "#note"), "plain words"), with(on(inject.Type, "#draft"), "more words"), on(inject.Click, "#draft"),
		on(inject.Click, "#show"), with(on(inject.Type, "#a"), "CANARY-one"), with(on(inject.Type, "#b"), "CANARY-two"),
		with(on(inject.Type, "#c"), "CANARY-three"), on(inject.Click, "label"),
	}
	for _, keeps := range []bool{false, true} {
		dir := t.TempDir()
		curate(t, dir, s.URL, keeps, steps...)
		stored := string(warcText(t, dir))
		if expectIn(t, stored, "!CANARY"); strings.Contains(stored, "plain words") != keeps || strings.Contains(stored, "more words") != keeps {
			t.Errorf("with keeping %v, the journal is wrong about typed text", keeps)
		}
		got := repriseJSON[verification](t, 0, "verify", dir, "--screen", "desktop").Results[0].Interaction
		if keeps && got.Worked != len(steps) || !keeps && got.Untried != len(steps) {
			t.Errorf("with keeping %v: %+v", keeps, got)
		}
	}
}

func TestPatchFillsHolesByGETAlone(t *testing.T) {
	needChromium(t)
	s, dir := newSite(t, map[string]string{
		"/":         links() + `<link rel=stylesheet href=main.css><script src=app.js></script><p>Text</p>`,
		"/main.css": "p{background:url(back.png)}", "/app.js": "fetch('/order', {method: 'POST', body: 'one'})", "/order": "done",
		"/second": links() + "<img src=photo.png>",
	}), t.TempDir()
	reprise(t, 0, "crawl", dir, s.URL, s.URL+"/second", "--delay", "0")
	holed := withHoles(t, dir, "main.css", "back.png", "/order", "photo.png")
	s.takeHits()

	_, log := reprise(t, 1, "verify", holed, "--patch", "--screen", "desktop")
	if expectIn(t, log, "add --allow-private"); len(s.takeHits()) > 0 {
		t.Error("an archive led to a private address")
	}
	v := repriseJSON[verification](t, 1, "verify", holed, "--patch", "--allow-private", "--screen", "desktop")
	hits := slices.Compact(slices.Sorted(slices.Values(s.takeHits())))
	expectText(t, strings.Join(hits, " "), "/back.png /main.css /photo.png")
	s.Close()
	for _, v := range []verification{v, repriseJSON[verification](t, 1, "verify", holed, "--screen", "desktop")} {
		if missing := v.of("/").Completeness.Missing; !v.of("/second").Passed || len(missing) != 1 || missing[0].Method != http.MethodPost {
			t.Errorf("%s, and %s", problemsOf(v.of("/")), problemsOf(v.of("/second")))
		}
	}
}

func TestVerifyReportsWhatOnlyTheReplayBlocks(t *testing.T) {
	needChromium(t)
	// The policy lets in one picture, and the page picks the other only in a narrow window.
	s, dir := newSite(t, map[string]string{"/": links() + `<meta name=viewport content="width=device-width">
		<meta http-equiv=Content-Security-Policy content="img-src $SITE/wide.png"><img src=never.png width=9>
		<picture><source media="(max-width: 500px)" srcset=narrow.png><img src=wide.png></picture>`}), t.TempDir()
	reprise(t, 0, "crawl", dir, s.URL)
	v := repriseJSON[verification](t, 1, "verify", dir)
	if expectIn(t, problemsOf(v.Results[0]), "blocked: "+s.URL+"/narrow.png", "!never.png"); v.Results[0].Screen != verify.Phone || !v.Results[1].Passed {
		t.Errorf("%+v", v.Results)
	}
}

func TestAssess(t *testing.T) {
	needChromium(t)
	s := newSite(t, map[string]string{
		"/robots.txt": "Sitemap: $SITE/map.xml\nUser-agent: *\nDisallow: /poor",
		"/good": `<!doctype html><html lang=en><meta charset=utf-8><title>Good</title><meta name=description content=Fine><link rel=stylesheet href=good.css>
			<p>All of the text is here. <a href=/other>Other</a>`,
		"/good.css": "p{margin:0}", "/poor.css": "p{margin:0", "/other": links(),
		"/poor": `<link rel=stylesheet href=poor.css><script src=http://www.google-analytics.com/analytics.js></script><center id=a><font id=a></font></center>
			<a href="javascript:go()"></a><a href=/lost></a><embed src=intro.swf><img src=lost.gif>
			<script>document.write('Drawn by script: ' + Math.random() + Date.now() + screen.width + localStorage.theme); crypto.getRandomValues(new Uint8Array(32)); oops()</script>`,
	})
	good, poor := repriseJSON[assess.Assessment](t, 0, "assess", s.URL+"/good"), repriseJSON[assess.Assessment](t, 0, "assess", s.URL+"/poor")
	faults := func(a assess.Assessment) (checks []string) {
		for _, facet := range a.Facets[:3] {
			for _, finding := range facet.Findings {
				if finding.Score < 0.9 && finding.Check != "response time" {
					checks = append(checks, finding.Check)
				}
			}
		}
		return checks
	}
	expectText(t, strings.Join(faults(poor), ", "),
		"robots.txt, resources, text in the markup, links, script links, doctype, obsolete elements, element IDs, open formats, script errors, style sheets")
	if len(faults(good))+len(good.Variation)+len(good.Filtered) > 0 || good.Facets[3].Score <= poor.Facets[3].Score || good.Score <= poor.Score {
		t.Errorf("the good page: %+v", good)
	}
	out, _ := reprise(t, 0, "assess", s.URL+"/poor")
	expectIn(t, out, "pinned      Math.random", "the date and time", "screen.width", "theme", "NOT pinned  crypto draws", "!cookies", "google-analytics.com/analytics.js  by ")
	_, log := reprise(t, 1, "assess", s.URL+"/nothing")
	expectIn(t, log, "the site answered 404")
}
