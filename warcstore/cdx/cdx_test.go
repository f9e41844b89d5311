package cdx_test

import (
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/warcstore/cdx"
)

func TestSURT(t *testing.T) {
	for url, want := range map[string]string{
		"HTTPS://ann@WWW2.News.Test.:443/A//b/./c/../D/?z=1&a=2&a#top": "test,news)/a/b/d?a&a=2&z=1",
		"news.test:8000?":                                               "test,news:8000)/",
		"http://straße.test/%2541 é%":                                   "test,strasse)/a%20%c3%a9%25",
		"http://0xC6.0.25607/":                                          "7,100,0,198)/",
		"http://[2001:DB8::2]:81/":                                      "2001:db8::2:81)/",
		"http://a.test/?b=1&PHPSESSID=" + strings.Repeat("f", 32):       "test,a)/?&b=1",
		"http://a.test/(S(" + strings.Repeat("x", 24) + "))/start.ASPX": "test,a)/start.aspx",
		"urn:view:https://A.test/":                                      "urn:view:https://a.test",
	} {
		if got := cdx.SURT(url); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

func TestBodyIsPartOfTheKey(t *testing.T) {
	for _, c := range [][3]string{
		{"application/json", `{"b":[1,true],"c":{"a":null,"d":"x y"}}`, "a=null&b=1&b.2_=true&d=x+y"},
		{"application/json", `{broken`, ""},
		{"text/plain", "hi", "__wb_post_data=agk="},
		{"application/x-www-form-urlencoded", "q=a+b%21", "q=a%20b!"},
		{"multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=q\r\n\r\nv\r\n--b--", "q=v"},
	} {
		want := strings.TrimSuffix("test,a)/?__wb_method=post&"+c[2], "&")
		if got := cdx.Key("POST", "http://a.test/", cdx.BodyQuery("POST", c[0], []byte(c[1]))); got != want {
			t.Errorf("%s: got %s, want %s", c[1], got, want)
		}
	}
}

func FuzzKey(f *testing.F) {
	f.Add("http://www.a.test:80/%41/../b?sid=1&a", "application/json", `{"a":[1]}`)
	f.Fuzz(func(t *testing.T, url, contentType, body string) {
		if key := cdx.Key("POST", url, cdx.BodyQuery("POST", contentType, []byte(body))); strings.ContainsAny(key, " \n\x00") {
			t.Errorf("%q would break its line", key)
		}
	})
}
