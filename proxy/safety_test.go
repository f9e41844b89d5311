package proxy_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/rewrite/filter"
	"github.com/reprise-archive/reprise/warcstore"
)

func TestSecretsReachTheSiteAndNoFile(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "sid=CANARY-cookie; HttpOnly")
		w.Header().Set("Location", "/home?token=CANARY-location")
		w.Header().Set("Content-Type", "application/json")
		whole := fmt.Sprint(r.URL, r.Header, string(must(io.ReadAll(r.Body))))
		fmt.Fprintf(w, `{"seen":%d,"accessToken":"CANARY-0123456789"}`, strings.Count(whole, "CANARY"))
	})
	login := func(c client) reply {
		return c.with("Cookie: sid=CANARY", "Authorization: Bearer CANARY", "Referer: "+site+"/?api_key=CANARY").ask("POST /login?token=CANARY user=u&password=CANARY")
	}
	g.record(func(c client) {
		r := login(c)
		same(t, "what passed", r.body+r.header.Get("Set-Cookie"), `{"seen":5,"accessToken":"CANARY-0123456789"}sid=CANARY-cookie; HttpOnly`)
		c.ask("/inbox?cursor=CANARY-0123456789")
	})
	g.expectStored("!CANARY", "Reprise-Redacted: true", "Cookie: sid=redacted")
	same(t, "secrets in the log", strings.Contains(fmt.Sprint(g.fetches), "CANARY"), false)
	g.replay(func(c client) {
		_, token, _ := strings.Cut(strings.TrimSuffix(login(c).body, `"}`), `"accessToken":"`)
		same(t, "with the token that replay gave", c.ask("/inbox?cursor="+token).status, http.StatusOK)
		same(t, "with another password", c.ask("POST /login?token=CANARY user=u&password=other").status, http.StatusOK)
		c.expect("POST /login?token=OTHER user=u&password=CANARY", miss)
	})

	g.record(func(c client) { login(c) }, func(o *proxy.RecordOptions) { o.KeepSecrets = true })
	g.expectStored("password=CANARY", "Bearer CANARY")
}

func TestReplayedCookiesAreShiftedAndKeptFromBrowsers(t *testing.T) {
	g := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "theme", Value: "dark", Expires: time.Now().Add(2 * time.Second)})
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: "secret", HttpOnly: true})
		page("")(w, r)
	})
	g.record(func(c client) { c.navigating().ask("/") })
	time.Sleep(2100 * time.Millisecond)
	g.replay(func(c client) {
		cookie := must(http.ParseSetCookie(c.ask("/").header.Get("Set-Cookie")))
		same(t, "the cookie is alive", cookie.Expires.After(time.Now().Add(-time.Second/10)), true)
		shown := c.navigating().with("User-Agent: Mozilla/5.0").ask("/")
		same(t, "for a browser", fmt.Sprint(shown.header["Set-Cookie"], shown.config().Cookies), "[]theme=dark")
	})
}

func TestFilteredScriptsAreNeverFetched(t *testing.T) {
	g := newRig(t, echo)
	const tracker, comments = "https://www.google-analytics.com/analytics.js", "https://news.disqus.com/embed.js"
	standIn := inject.StandIn()
	g.record(func(c client) {
		c.from("/", "script").expect(tracker+"?r=1", standIn, comments, "/embed.js")
		c.navigating().expect(tracker+"?page", "/analytics.js?page")
	}, func(o *proxy.RecordOptions) { o.AllowScripts = []string{"||disqus.com^"} })
	g.record(func(c client) { c.from("/", "script").expect(comments, "/embed.js") })
	same(t, "requests", len(g.hits), 3)
	g.expectStored("Reprise-Filter-Rule: ||google-analytics.com^")
	g.replay(func(c client) { c.from("/", "script").expect(tracker+"?r=1", standIn, tracker+"?r=2", standIn) })
	same(t, "outcome", g.fetches[1].Outcome, proxy.Filtered)

	g.record(func(c client) { c.expect(tracker, "/analytics.js") }, func(o *proxy.RecordOptions) { o.Filter = new(filter.List) })
	g.replay(func(c client) { c.expect(tracker, "/analytics.js") })
}

func TestOnlyAndIgnoreKeepOtherTabsOut(t *testing.T) {
	g := newRig(t, page("page"))
	g.record(func(c client) {
		c.navigating().ask("https://www.site.test/")
		c.navigating().expect("https://mail.test/UNKEPT", "page")
		c.from("https://www.site.test/", "image").ask("https://cdn.test/kept")
		c.from("https://mail.test/", "image").ask("https://cdn.test/UNKEPT")
		c.navigating().ask("/")
		c.from("https://opened-earlier.test/", "empty").ask("https://api.test/UNKEPT")
		c.with("Sec-Fetch-Dest: image", "Cookie: a=1").ask("https://photos.test/UNKEPT")
		c.with("Sec-Fetch-Dest: script").ask("https://cdn.test/kept-without-referrer")
		c.from("/", "image").expect("http://bank.test/UNKEPT", "page")

		c.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: g.roots.Pool()} // the origin's own certificate must come through
		c.from("/", "image").expect("https://my.bank.test/UNKEPT", "page")
	}, func(o *proxy.RecordOptions) { o.Only, o.Ignore = []string{"site.test"}, []string{"bank.test"} })
	g.expectStored("cdn.test/kept\r\n", "cdn.test/kept-without-referrer", "!UNKEPT")
}

func TestBrowsersOwnTrafficIsCountedAndNotKept(t *testing.T) {
	g := newRig(t, echo)
	ask := func(c client) {
		c.ask("https://update.googleapis.com/UNKEPT")
		c.with("Sec-Fetch-Site: none", "Sec-Fetch-Dest: empty").ask("https://vendor.test/UNKEPT")
	}
	g.record(func(c client) {
		ask(c)
		c.navigating().ask("https://accounts.google.com/kept")
	})
	g.expectStored("/kept", "!UNKEPT")
	g.replay(ask)
	same(t, "outcomes", fmt.Sprint(g.fetches[0].Outcome, " ", g.fetches[1].Outcome), "browser browser")
}

func TestOriginCertificatesAreVerified(t *testing.T) {
	g := newRig(t, echo)
	g.record(func(c client) {
		r := c.navigating().ask("https://impostor.test/")
		if r.status != http.StatusBadGateway || !strings.Contains(r.body, "valid for other.test") || !strings.Contains(r.body, "--insecure-host") {
			t.Errorf("got %d %s", r.status, r.body)
		}
	})
	g.record(func(c client) { c.expect("https://impostor.test/", "/") }, func(o *proxy.RecordOptions) { o.Origins.InsecureHosts = []string{"impostor.test"} })
	g.expectStored("Reprise-Certificate: unverified")
}

func TestPrivateAddressesNeedPermission(t *testing.T) {
	g := newRig(t, echo)
	byName := strings.Replace(g.plain.URL, "127.0.0.1", "localhost", 1)
	g.record(func(c client) {
		if r := c.ask(g.plain.URL + "/"); r.status != http.StatusForbidden || !strings.Contains(r.body, "--allow-private") || len(g.hits) > 0 {
			t.Errorf("got %d %s", r.status, r.body)
		}
		c.expect(byName+"/named", "/named")
	}, func(o *proxy.RecordOptions) { o.Origins.Dial, o.Origins.AllowedHosts = nil, []string{"localhost"} })
	g.record(func(c client) {
		same(t, "by name", c.ask(byName+"/").status, http.StatusForbidden)
	}, func(o *proxy.RecordOptions) { o.Origins.Dial = nil })
	g.record(func(c client) {
		c.expect(g.plain.URL+"/", "/")
		same(t, "the proxy itself", c.ask(strings.Replace(c.proxy.URL().String()+"/ca.pem", "http:", "https:", 1)).status, http.StatusLoopDetected)
	}, func(o *proxy.RecordOptions) { o.Origins.Dial, o.Origins.AllowPrivate = nil, true })
}

func TestCredentialsAndReaders(t *testing.T) {
	g := newRig(t, inTurn("A", "B"))
	open := g.recordOptions()
	open.Listen = "0.0.0.0:0"
	if _, err := proxy.Record(open); !errors.Is(err, proxy.ErrNeedsAuth) {
		t.Errorf("an open recorder gave %v", err)
	}
	as := func(c client, user *url.Userinfo) client {
		address := c.proxy.URL()
		address.User = user
		c.Client = c.proxy.Client()
		c.Transport.(*http.Transport).Proxy = http.ProxyURL(address)
		return c
	}
	g.record(func(c client) {
		for _, user := range []*url.Userinfo{nil, url.UserPassword("ann", "wrong"), url.UserPassword("anne", "CANARY")} {
			same(t, "refused", fmt.Sprint(as(c, user).ask("http://site.test/").status, as(c, user).ask("/").status), "407 0")
		}
		c.expect("/", "A")
		as(c, url.UserPassword("ann+2", "CANARY")).expect("/", "B")
	}, func(o *proxy.RecordOptions) { o.Auth = "ann:CANARY" })
	g.expectStored("!Proxy-Authorization")
	g.replay(func(c client) {
		as(c, url.User("one")).expect("/", "A", "/", "B")
		as(c, url.User("two")).expect("/", "A")
	})
}

func TestPageCanWriteOnlyItsOwnJournal(t *testing.T) {
	g := newRig(t, page(""))
	var shown reply
	g.record(func(c client) {
		shown = c.navigating().ask("/")
		endpoint := shown.config().Endpoint
		const chunk = ` {"logs":[]}`
		for request, status := range map[string]int{
			"POST " + strings.Replace(endpoint, "site", "other", 1) + "journal" + chunk:    http.StatusNotFound,
			"POST " + endpoint[:len(endpoint)-4] + "AAA/journal" + chunk:                   http.StatusNotFound,
			"POST " + endpoint + `journal {"mode":"replay"}`:                               http.StatusBadRequest,
			"POST " + endpoint + "journal " + strings.Repeat(" ", inject.MaxJournalSize+1): http.StatusRequestEntityTooLarge,
			"POST " + endpoint + `worker {"url":"https://other.test/w.js"}`:                http.StatusBadRequest,
			"POST " + endpoint + `served {"url":"https://other.test/"}`:                    http.StatusBadRequest,
			endpoint + "journal": http.StatusNotFound,
			"/.reprise/":         http.StatusNotFound,
		} {
			same(t, fmt.Sprintf("%.140s", request), c.ask(request).status, status)
		}
		large := strings.Repeat("x", inject.MaxJournalSize/2)
		same(t, "a journal fills", fmt.Sprint(c.logValue(shown, large).status, c.logValue(shown, large).status), "200 413")
	})
	same(t, "requests", len(g.hits)+len(g.fetches), 2)
	visit := g.fetches[0].Visit
	g.replay(func(c client) {
		same(t, "remarks", fmt.Sprint(proxy.Remarks(c.proxy.Collection(), visit)), "[journal-full]")
		same(t, "a token of another run", c.logValue(shown, "v").status, http.StatusNotFound)
		same(t, "a write in replay", c.logValue(c.navigating().ask("/"), "v").status, http.StatusForbidden)
	})
}

func TestOwnAddressChecksHostAndOrigin(t *testing.T) {
	g := newRig(t, echo)
	g.record(func(c client) {
		status := func(change func(*http.Request)) int {
			request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, c.proxy.URL().String()+"/ca.pem", nil))
			change(request)
			response := must(new(http.Transport).RoundTrip(request))
			defer response.Body.Close()
			return response.StatusCode
		}
		same(t, "plain", status(func(*http.Request) {}), http.StatusOK)
		same(t, "by a page's name", status(func(r *http.Request) { r.Host = "rebound.test" }), http.StatusForbidden)
		same(t, "from a page", status(func(r *http.Request) { r.Header.Set("Origin", site) }), http.StatusForbidden)
	})
}

func TestCertificatesForClients(t *testing.T) {
	g := newRig(t, echo)
	g.record(func(c client) { c.ask("/") })
	g.replay(func(c client) {
		c.expect("https://192.0.2.7/", miss, "https://[2001:db8::1]:8443/", miss) // replay dials nothing
		c.Client = c.proxy.Client()
		c.Transport.(*http.Transport).TLSClientConfig.RootCAs = g.roots.Pool()
		for range 3 {
			same(t, "untrusting", c.ask("/").status, 0)
		}
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	same(t, "problems", fmt.Sprint(g.problems), fmt.Sprint([]error{proxy.ErrUntrusted}))
}

func TestFailedWriteIsShownAndReturned(t *testing.T) {
	g := newRig(t, echo)
	recorder := must(proxy.Record(g.recordOptions()))
	c := client{t, recorder, recorder.Client(), nil}
	c.expect("/kept", "/kept")
	if os.RemoveAll(filepath.Join(g.dir, ".spool")) != nil {
		t.Skip("this system cannot remove a folder that is in use")
	}
	same(t, "the response that was not stored", c.ask("POST /big "+strings.Repeat("x", 1<<20)).status, 0)
	same(t, "the next page", c.navigating().ask("/next").status, http.StatusInsufficientStorage)
	if _, ok := errors.AsType[*warcstore.WriteError](recorder.Close()); !ok || len(g.problems) != 1 {
		t.Errorf("problems: %v", g.problems)
	}
	g.replay(func(c client) { c.expect("/kept", "/kept") })
}

func TestRevisitWithoutItsOriginalIsAnExplainedMiss(t *testing.T) {
	g := newRig(t, page("same"))
	g.record(func(c client) { c.ask("/first") })
	original := must(filepath.Glob(filepath.Join(g.dir, "*.gz")))[0]
	g.record(func(c client) { c.ask("/second") })
	check(os.Remove(original))
	g.replay(func(c client) { c.expect("/second", miss) })
	same(t, "explained", strings.Contains(g.fetches[0].Detail, warcstore.ErrNoOriginal.Error()), true)
}
