package console_test

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/cmd/internal/curate"
	"github.com/reprise-archive/reprise/proxy"
	"github.com/reprise-archive/reprise/warcstore"
)

func TestNoOtherPageCanUseTheConsole(t *testing.T) {
	g := newRig(t)
	id := g.visit("http://a.test/", "<title>Kept</title>")
	form := "Content-Type: application/x-www-form-urlencoded"
	for name, client := range map[string]*http.Client{"through the proxy": g.web, "around it": {CheckRedirect: stay}} {
		for _, headers := range [][]string{
			{}, {"Origin: null"}, {"Origin: http://a.test"}, {"Origin: " + g.address() + "1"}, {"Origin: " + g.address(), "Sec-Fetch-Site: same-site"},
		} {
			for _, path := range []string{"mode", "download", "visit/" + id + "/remove", "visit/" + id + "/open"} {
				status, _ := send(client, http.MethodPost, g.address()+"/-/"+path, "mode=pause&format=warc", append(headers, form)...)
				g.same(fmt.Sprint(name, path, headers), status, http.StatusForbidden)
			}
		}
		for _, headers := range [][]string{
			{"Origin: http://a.test"}, {"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: iframe", "Accept: text/html"}, {"Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: image"},
			{"Referer: http://a.test/", "Accept: */*"},
		} {
			status, text := send(client, http.MethodGet, g.address()+"/-/pages", "", headers...)
			g.same(fmt.Sprint(name, headers), fmt.Sprint(status, strings.Contains(text, "Kept")), "403 false")
		}
		response := must(client.Get(g.address() + "/-/pages"))
		_ = response.Body.Close()
		g.expect(fmt.Sprint(response.Header), "frame-ancestors 'none'", "X-Frame-Options:[DENY]", "script-src 'self';", "Cross-Origin-Resource-Policy:[same-origin]")
	}
	status, _ := send(http.DefaultClient, http.MethodGet, g.address()+"/-/pages", "", "Host: rebound.test:"+g.proxy.URL().Port())
	g.same("under a page's own name", status, http.StatusForbidden)
	g.same("the mode", g.proxy.Mode(), proxy.RecordMode)
	for _, back := range []string{"//evil.test", "http://evil.test", "/-/../../x", `\\evil.test`} {
		response := must(g.web.Do(withForm(g.address(), "/-/date", "back="+url.QueryEscape(back))))
		_ = response.Body.Close()
		g.same("where a form leads back to", strings.HasPrefix(response.Header.Get("Location"), "/-/"), true)
	}
}

func withForm(origin, path, body string) *http.Request {
	r := must(http.NewRequest(http.MethodPost, origin+path, strings.NewReader(body)))
	r.Header.Set("Origin", origin)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return r
}

func TestReadersCanOnlyRead(t *testing.T) {
	g := newRig(t, func(o *proxy.Options) { o.Auth, o.Public = "ann:secret", true })
	id := g.visit("http://a.test/", "<title>Kept</title>")
	reader, own := &http.Client{CheckRedirect: stay}, "Origin: "+g.address()
	_, text := send(reader, http.MethodGet, g.address()+"/-/visit/"+id, "")
	g.expect(text, "Kept", "Replay, read-only", "Log in", "!/-/mode", "!Remove", "!/-/download")
	for _, path := range []string{"mode", "download", "import", "withhold", "exempt", "visit/" + id + "/patch", "visit/" + id + "/verify", "visit/" + id + "/annotate", "visit/" + id + "/remove"} {
		status, _ := send(reader, http.MethodPost, g.address()+"/-/"+path, "", own)
		g.same(path, status, http.StatusForbidden)
	}
	for path, want := range map[string]int{"live": http.StatusForbidden, "manage": http.StatusForbidden, "login": http.StatusUnauthorized, "setup": http.StatusOK} {
		status, _ := send(reader, http.MethodGet, g.address()+"/-/"+path, "")
		g.same(path, status, want)
	}
	_, text = send(reader, http.MethodGet, g.address()+"/-/manage", "", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("ann:secret")))
	g.expect(text, "/-/download")
}

func TestAuthGuardsReadingAndAFrontServerMakesReaders(t *testing.T) {
	t.Run("auth", func(t *testing.T) {
		g := newRig(t, func(o *proxy.Options) { o.Auth = "ann:secret" })
		status, _ := send(http.DefaultClient, http.MethodGet, g.address()+"/-/pages", "")
		g.same("reading", status, http.StatusUnauthorized)
	})
	t.Run("front server", func(t *testing.T) {
		g := newRig(t)
		status, _ := send(http.DefaultClient, http.MethodGet, g.address()+"/-/manage", "", "X-Forwarded-For: 192.0.2.1")
		g.same("managing", status, http.StatusForbidden)
	})
}

func TestArchivedTextStaysText(t *testing.T) {
	g := newRig(t)
	const attack = `"'><img src=x onerror=alert(1)>{{.}}`
	escaped, page := strings.ReplaceAll(attack, "<", "&lt;"), "http://a.test/?q=%22><img>"
	first := g.visit(page, "<title>"+escaped+"</title>attack "+escaped)
	second := g.visit(page, "<title>"+escaped+"</title>attack changed "+escaped+escaped)
	g.post("visit/"+first+"/annotate", "label", attack)
	g.post("visit/"+first+"/annotate", "comment", attack, "exact", attack)
	g.post("withhold", "what", "b.test/"+attack, "reason", attack)
	for _, path := range []string{
		"", "pages", "pages?q=attack+" + url.QueryEscape(attack), "graph", "manage", "timeline?url=" + url.QueryEscape(page), "compare?capture=" + first + "&capture=" + second,
		"visit/" + first, "visit/" + first + "/text", "visit/" + first + "/graph", "visit/" + first + "/remove",
	} {
		g.expect(strings.ReplaceAll(g.get(path), "%3Cimg", "&lt;img"), "&lt;img", "!<img src=x", "!><img>")
	}
	var graph struct {
		Nodes []struct{} `xml:"graph>node"`
	}
	check(xml.Unmarshal([]byte(g.post("download", "format", "graphml")), &graph))
	g.same("nodes", len(graph.Nodes), 1)
}

func TestSearch(t *testing.T) {
	g := newRig(t)
	g.serve("http://a.test/Annual%20report.pdf", "%PDF")
	g.serve("http://a.test/low-tide.png", strings.Repeat("x", 2000))
	for title, text := range map[string]string{
		"French": "L’été à la Côte", "German": "Die Straße", "Russian": "Ёлка в МОСКВЕ", "Greek": "Οδυσσεύς", "Arabic": "اللُّغَة العربية", "Hindi": "हिन्दी भाषा",
		"Japanese": "東京都の天気予報、ｶﾞｲﾄﾞ", "Korean": "서울에서 만나요", "Thai": "ภาษาไทยง่าย", "Script": "<script>hidden()</script><style>p{}</style>to<b>geth</b>er<p>apart",
	} {
		g.visit("http://www.b.test/"+title, "<title>"+title+"</title>"+text)
	}
	old := g.visit("http://a.test/", "<title>Front</title>The tide is low today", "http://a.test/low-tide.png", "http://a.test/Annual%20report.pdf")
	g.visit("http://a.test/?utm_source=x", "<title>Front</title>The tide is high today")
	g.visit("http://news.a.test/1", "<title>Tide tables</title>Low tide at noon")
	for query, want := range map[string]string{
		"q=ete+COTE": "French", "q=strasse": "German", "q=елка+москве": "Russian", "q=ΟΔΥΣΣΕΥΣ": "Greek", "q=اللغة": "Arabic", "q=हिन्दी": "Hindi", "q=हन्द": "",
		"q=天気": "Japanese", "q=都": "Japanese", "q=ガイド": "Japanese", "q=東天": "", "q=서울": "Korean", "q=ไทย": "Thai",
		"q=together+apart": "Script", "q=hidden": "", "q=%2B%2B": "",
		"q=tide&type=page": "Tide tables, Front", `q="low+tide"&type=page`: "Tide tables", "q=low+today": "Front", "q=tide&type=image": "low-tide.png",
		"type=document": "Annual report.pdf", "q=tide&host=https://News.A.test/": "Tide tables", "q=french&host=www.b.test": "French", "q=french&host=a.test": "",
		"q=noon&to=2020-01-01": "", "q=noon&from=2020-01-01": "Tide tables",
	} {
		g.same(query, g.found(query), want)
	}
	g.expect(g.get("pages?q=today+tide"), "more captures", "The <mark>tide</mark> is high <mark>today</mark>")

	g.post("visit/"+old+"/annotate", "label", " Sea  Level ")
	g.post("visit/"+old+"/annotate", "comment", "a doubtful claim", "exact", "is low")
	g.same("by label", g.found("label=sea+level"), "Front")
	g.same("by comment", g.found("q=doubtful"), "Front")
	g.expect(g.post("download", "format", "warc"), `"@context":"http://www.w3.org/ns/anno.jsonld"`, `"selector":{"type":"TextQuoteSelector","exact":"is low"}`)
	ids := regexp.MustCompile(`name="annotation" value="([^"]+)"`).FindAllStringSubmatch(g.get("visit/"+old), -1)
	g.post("visit/"+old+"/retract", "annotation", ids[1][1])
	g.same("a deleted comment", g.found("q=doubtful"), "")
	g.expect(g.post("download", "format", "warc"), "Sea Level", "!doubtful")
}

func TestManyCopiesDoNotHideOtherPages(t *testing.T) {
	g := newRig(t)
	for i := range 30 {
		g.visit(fmt.Sprint("http://a.test/", i), "<title>Other</title>word among many other words")
	}
	g.serve("http://a.test/", "<title>Copy</title>word")
	for range 500 {
		send(g.web, http.MethodGet, "http://a.test/", "", "Accept: text/html")
	}
	g.same("the first screen", g.found("q=word"), "Copy"+strings.Repeat(", Other", 23))
	g.same("the second", g.found("q=word&skip=24"), "Other"+strings.Repeat(", Other", 6))
}

func TestChoosingACaptureSetsOnlyThisReadersDate(t *testing.T) {
	g := newRig(t)
	old := g.visit("http://a.test/", "old front")
	g.visit("http://a.test/", "new front")
	g.post("visit/" + old + "/open")
	g.same("the mode", g.proxy.Mode(), proxy.ReplayMode)
	front := func(headers ...string) string {
		_, text := send(g.web, http.MethodGet, "http://a.test/", "", append(headers, "Accept: text/html")...)
		return text
	}
	g.expect(front(), "old front")
	g.expect(front("User-Agent: other"), "new front")
	g.post("date")
	g.expect(front(), "new front")
}

func TestWithholding(t *testing.T) {
	g := newRig(t)
	g.serve("http://cdn.test/x.png", "shared picture")
	ids := map[string]string{}
	for _, page := range []string{"a.test/", "sub.a.test/", "ba.test/", "b.test/blog", "b.test/Blog/1", "b.test/blogger", "c.test/"} {
		ids[page] = g.visit("http://"+page, "<title>"+page+"</title>word TEXT-OF-"+page+".", "http://cdn.test/x.png")
	}
	g.post("visit/"+ids["a.test/"]+"/annotate", "comment", "REMARK")
	g.found("q=word")
	for _, what := range []string{"www.A.test", "https://b.test/blog/", ids["c.test/"]} {
		g.post("withhold", "what", what, "reason", "REASON")
	}
	check(g.proxy.SetMode(proxy.PatchMode))
	exported := g.post("download", "format", "warc")
	g.expect(exported, "shared picture", "!REMARK", "!REASON", "!Refers-To-Target-URI: http://a.test")
	for page, id := range ids {
		shown := page == "ba.test/" || page == "b.test/blogger"
		_, listed := send(g.web, http.MethodGet, g.address()+"/cdx?url="+page, "")
		_, miss := g.replays("http://" + page + "?near")
		status, _ := g.replays("http://" + page)
		_, toReader := send(http.DefaultClient, http.MethodGet, g.address()+"/-/visit/"+id, "", "X-Forwarded-For: 192.0.2.1")
		for where, got := range map[string]bool{
			"replay": status == http.StatusOK, "the CDX API": listed != "", "export": strings.Contains(exported, "TEXT-OF-"+page+"."),
			"search": slices.Contains(strings.Split(g.found("q=word"), ", "), page), "the list": slices.Contains(strings.Split(g.found(""), ", "), page),
			"a reader's console": strings.Contains(toReader, "Fetch set"), "a miss": shown || strings.Contains(miss, "nearest"),
		} {
			g.same(page+" in "+where, got, shown)
		}
	}
	g.post("withhold", "what", "a.test", "lift", "1")
	g.same("after lifting", g.found("q=remark"), "a.test/")
}

func TestRemovalLeavesNoTraceAndBreaksNoPage(t *testing.T) {
	g := newRig(t)
	sheet, large := strings.Repeat("p{margin:0}", 100)+"p{background:url(back.png)}", strings.Repeat("large picture ", 300_000)
	for url, text := range map[string]string{"site.css": sheet, "back.png": "background", "big.png": large, "2x.png": "for a phone", "ERASED.png": "ERASED picture"} {
		g.serve("http://a.test/"+url, text)
	}
	const head = `<link rel=stylesheet href=site.css><img src=big.png srcset="2x.png 2x">`
	shared := []string{"http://a.test/site.css", "http://a.test/big.png"}
	mistake := g.visit("http://a.test/ERASED", head+"<title>ERASED title</title>erasedword", append(shared, "http://a.test/ERASED.png")...)
	g.visit("http://a.test/1", head+"<title>One</title>", shared...)
	g.visit("http://a.test/2", head+"<title>Two</title>", shared...)
	g.post("visit/"+mistake+"/annotate", "comment", "ERASED remark")
	g.same("before", g.found("q=erasedword"), "ERASED title")

	other := must(proxy.OpenCollection(proxy.Options{Collection: g.dir}, false))
	status, _ := send(g.web, http.MethodPost, g.address()+"/-/visit/"+mistake+"/remove", "", "Origin: "+g.address())
	g.same("beside another process", status, http.StatusConflict)
	check(other.Close())

	g.post("visit/" + mistake + "/remove")
	g.visit("http://a.test/3", "<title>Three</title>")
	g.same("after", g.found("type=page"), "Three, Two, One")
	g.expect(strings.ToLower(g.everything()), "!erased", "!"+mistake+"\r\nwarc-resource")
	for url, want := range map[string]string{"site.css": sheet, "big.png": large, "2x.png": "for a phone", "back.png": "background"} {
		_, text := g.replays("http://a.test/" + url)
		g.same(url, text == want, true)
	}
	check(g.proxy.Collection().Check(t.Context(), func(*warcstore.Capture) error { return nil }, func(file warcstore.FileReport) {
		g.same("damage in "+file.Name, len(file.Damage), 0)
	}))
}

func TestRemovingVisitsInAnyOrderKeepsTheRestWhole(t *testing.T) {
	g, random := newRig(t), rand.New(rand.NewPCG(7, 7))
	type visit struct {
		id   string
		uses map[string]string
	}
	var visits []visit
	for i := range 8 {
		v := visit{uses: map[string]string{}}
		for j := range 3 {
			url := fmt.Sprintf("http://a.test/%d/%d.png", i, j)
			v.uses[url] = strings.Repeat(fmt.Sprint("payload", random.IntN(4), "."), 1+random.IntN(2)*200)
			g.serve(url, v.uses[url])
		}
		v.id = g.visit(fmt.Sprintf("http://a.test/%d/", i), "page", slices.Sorted(maps.Keys(v.uses))...)
		visits = append(visits, v)
	}
	random.Shuffle(len(visits), func(i, j int) { visits[i], visits[j] = visits[j], visits[i] })
	for i, gone := range visits {
		check(g.proxy.Exclusively(t.Context(), func() error {
			page, err := curate.FindPage(g.proxy.Collection(), gone.id[24:])
			_, removeErr := curate.Remove(t.Context(), g.proxy.Collection(), []*warcstore.Capture{page})
			return errors.Join(err, removeErr)
		}))
		for j, v := range visits {
			for url, want := range v.uses {
				_, text := g.replays(url)
				g.same(fmt.Sprint("after ", i+1, " removals, ", url), text == want, j > i)
			}
		}
	}
	g.expect(g.everything(), "!payload")
}
