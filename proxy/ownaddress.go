package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/reprise-archive/reprise/proxy/memento"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

// ConsoleFolder is the path of the console on the proxy's own address.
const ConsoleFolder = "/-/"

// A Console answers under [ConsoleFolder]. The proxy has already refused requests
// that another page made, and clients that may not read.
type Console interface {
	ServeConsole(http.ResponseWriter, *http.Request, Client)
}

// SetConsole serves a console from now on.
func (p *Proxy) SetConsole(console Console) { p.console.Store(&console) }

// Client is who asks the console.
type Client struct {
	// IsCurator says that it may change the collection and the mode, and download in bulk.
	IsCurator bool
	// MayLogIn says that credentials would make it a curator.
	MayLogIn bool
	// Mode is the one that answers it.
	Mode   Mode
	reader *reader
}

// IsProxied reports whether the client's browser has been seen to use the proxy.
// If it does not, a link to an archived page would lead to the live one.
func (c Client) IsProxied() bool { return c.reader.isProxied.Load() }

// Choose sets the reader's date, and the visit that its own URL opens. Zero values undo that.
func (c Client) Choose(at time.Time, visit warcstore.ID) {
	c.reader.choice.Store(&readerChoice{at, visit})
}

// Date returns the reader's date, or the zero time.
func (c Client) Date() time.Time { return c.reader.chosen().at }

// ShowBadge has the reader's pages show the mode.
func (c Client) ShowBadge() { c.reader.hasBadge.Store(true) }

// Trust is what a browser needs in order to trust one run of a proxy, and no more.
type Trust struct {
	Certificate []byte `json:"certificate"` // the authority's, in DER
	LeafPin     string `json:"leafPin"`
}

// TrustPath is where the proxy's own address serves its [Trust].
const TrustPath = "/trust.json"

// Trust returns this run's.
func (p *Proxy) Trust() Trust { return Trust{p.Authority().Certificate.Raw, p.Authority().LeafPin()} }

// isOwnName reports whether the user has named a host as the proxy's. A page can
// point a name of its own at this address, but cannot make that name one of these.
func (p *Proxy) isOwnName(authority string) bool {
	host := rewrite.URLParts{Authority: authority}.Host()
	return host != "" && strings.HasPrefix(p.options.Listen, host+":") ||
		slices.ContainsFunc(p.options.Names, func(name string) bool { return strings.EqualFold(name, host) || strings.EqualFold(name, authority) })
}

// isForOwnAddress reports whether a request through the proxy is for the proxy itself. No
// archived or live page is ever served there, as it would share the console's origin.
func (p *Proxy) isForOwnAddress(r *http.Request) bool {
	if r.URL.Scheme != "http" || cmp.Or(r.URL.Port(), "80") != p.portText {
		return r.URL.Scheme == "http" && r.URL.Port() != "" && slices.Contains(p.options.Names, r.URL.Host)
	}
	local := connOf(r.Context()).LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	address, _ := netip.ParseAddr(r.URL.Hostname())
	return address == local || address == p.Addr().Addr() || local.IsLoopback() && r.URL.Hostname() == "localhost" || p.isOwnName(r.URL.Host)
}

// isFromAnotherPage judges by whichever headers the browser sends; a plain HTTP address gets no Sec-Fetch-Site.
// A link may lead to the proxy's own address, but nothing else may, and only its own pages may post to it.
func isFromAnotherPage(r *http.Request) bool {
	isOwn := func(url string) bool { return rewrite.SplitURL(url).Authority == r.Host }
	origin, referrer, site := r.Header.Get("Origin"), r.Header.Get("Referer"), r.Header.Get("Sec-Fetch-Site")
	isForeign := referrer != "" && !isOwn(referrer) || site != "" && site != "none" && site != "same-origin"
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return !isOwn(origin) || isForeign
	}
	isLink := r.Header.Get("Sec-Fetch-Dest") == "document" || site == "" && strings.HasPrefix(r.Header.Get("Accept"), "text/html")
	return origin != "" && !isOwn(origin) || isForeign && !isLink
}

// serveOwnAddress answers a client that asks the proxy itself, straight or through it.
func (p *Proxy) serveOwnAddress(w http.ResponseWriter, r *http.Request) {
	port, isProxied := portOf(r.Context()), r.URL.IsAbs()
	if r.URL.Path == HealthPath && port == nil { // a balancer asks under any name, and with no credentials
		p.serveHealth(w)
		return
	}
	host := rewrite.URLParts{Authority: r.Host}.Host()
	if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && !p.isOwnName(r.Host) || port != nil && (!isProxied || !port.options.Attended) {
		http.Error(w, "reprise: ask for this page by the proxy's IP address, or give this name to --public-name", http.StatusForbidden)
		return
	} else if isFromAnotherPage(r) {
		http.Error(w, "reprise: another page cannot use this address", http.StatusForbidden)
		return
	}
	if isProxied {
		r.RequestURI = r.RequestURI[len("http://")+len(rewrite.SplitURL(r.RequestURI).Authority):]
	}
	for name, value := range map[string]string{
		"X-Content-Type-Options": "nosniff", "X-Frame-Options": "DENY", "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
		"Cross-Origin-Resource-Policy": "same-origin", "Referrer-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	user, _ := proxyCredentials(r)
	if !p.hasCredentials(r) {
		r.Header["Proxy-Authorization"] = r.Header["Authorization"]
	}
	console := p.console.Load()
	switch path := r.URL.Path; {
	case path == "/ca.pem":
		w.Header().Set("Content-Type", "application/x-x509-ca-cert")
		_, _ = w.Write(p.Authority().PEM())
	case path == TrustPath:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(p.Trust())
	case path == "/" && console != nil && strings.Contains(r.Header.Get("Accept"), "text/html"):
		http.Redirect(w, r, ConsoleFolder, http.StatusFound)
	case path == "/":
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "This is reprise, a web archiving proxy.\n\nSet your browser's HTTP and HTTPS proxy to %s,\nand trust the certificate at http://%[1]s/ca.pem\n", r.Host)
	case !p.isAuthorized(r) && (!p.options.Public || path == ConsoleFolder+"login" || path == MetricsPath):
		w.Header().Set("WWW-Authenticate", `Basic realm="reprise"`)
		http.Error(w, "reprise: this needs the user name and password given to --auth", http.StatusUnauthorized)
	case path == MetricsPath && p.options.Metrics != nil:
		p.options.Metrics.ServeHTTP(w, r)
	case console != nil && strings.HasPrefix(path, ConsoleFolder):
		(*console).ServeConsole(p.guarded(w, r), r, p.clientOf(r, user, isProxied))
	default:
		memento.Handler{Collection: p.collection}.ServeHTTP(p.guarded(w, r), r)
	}
}

func (p *Proxy) clientOf(r *http.Request, proxyUser string, isProxied bool) Client {
	// A web server in front would make every reader look local.
	isLocal := p.Addr().Addr().IsLoopback() && len(p.options.Balancers) == 0 && r.Header["Forwarded"] == nil && r.Header["X-Forwarded-For"] == nil
	c := Client{IsCurator: p.hasCredentials(r) || p.options.Auth == "" && isLocal}
	if !isProxied && !p.options.Public {
		proxyUser, _ = proxyCredentials(r) // the same login serves for the proxy
	}
	c.MayLogIn, c.reader = !c.IsCurator && p.options.Auth != "", p.readerOf(r, proxyUser)
	if c.Mode = p.eraOf(portOf(r.Context()), p.isAuthorized(r)).mode; isProxied {
		c.reader.isProxied.Store(true)
	}
	return c
}
