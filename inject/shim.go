package inject

import (
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/reprise-archive/reprise/rewrite"
	"github.com/tdewolff/minify/v2/js"
)

// Folder is the path, on every origin, at which the proxy answers the shim.
const Folder = "/.reprise/"

//go:embed shim/*.js
var shimFiles embed.FS

// shimOrder lists the files so that each one's top level uses only those before it.
var shimOrder = []string{
	"natives", "journal", "upload", "incidents", "steps", "stack", "causes", "chance", "clock", "timings", "traits", "zone",
	"storage", "cookies", "databases", "requests", "sources", "frames", "workers", "serviceworker", "candidates", "start",
}

// builtins are bound when the shim starts, since a page may give their names to things of its own.
const builtins = "Object,Array,String,Map,Set,WeakMap,Promise,Proxy,Reflect,Math,Intl,URL,Blob,Response,Uint8Array"

//go:embed standin.js
var standIn string

// StandIn returns the script that is served in place of a filtered one.
var StandIn = sync.OnceValue(func() string { return minified(standIn) })

// shimFunction is the shim on one line, so that it moves no line of a worker's own.
var shimFunction = sync.OnceValue(func() string {
	var source strings.Builder
	for _, name := range shimOrder {
		file, err := shimFiles.ReadFile("shim/" + name + ".js")
		if err != nil {
			panic(err)
		}
		source.Write(file)
	}
	const assignment = "shim="
	whole := minified(assignment + "function(" + builtins + `,config,shimEnd){"use strict";try{` + source.String() + "}catch{}}")
	// The minifier writes a line break in a string as itself, inside a template literal.
	return strings.ReplaceAll(strings.TrimPrefix(whole, assignment), "\n", `\n`)
})

func minified(source string) string {
	var out strings.Builder
	if err := js.Minify(nil, &out, strings.NewReader(source), nil); err != nil {
		panic(err) // the source is embedded, and a test runs this
	}
	return out.String()
}

// Mode is the shim's role.
type Mode string

// The shim logs what a realm is told, or tells it the same again.
const (
	Record Mode = "record"
	Replay Mode = "replay"
)

// Config is what one realm's shim is started with.
type Config struct {
	Mode Mode `json:"mode"`
	// Endpoint is the realm's own URL under [Folder], ending in a slash.
	Endpoint string `json:"endpoint"`
	// Run tells this run's leavings in the browser from those of others.
	Run string `json:"run"`
	// Visit and AcceptLanguage go into the label on requests; see [CutLabel].
	Visit          string `json:"visit,omitempty"`
	AcceptLanguage string `json:"acceptLanguage,omitempty"`
	Nonce          string `json:"nonce,omitempty"`
	// TagLine, and TagOverhead with the config's own length, say how the tag moved the page's inline scripts.
	TagLine     int `json:"tagLine,omitempty"`
	TagOverhead int `json:"tagOverhead,omitempty"`

	JournalLimit int  `json:"journalLimit,omitempty"`
	KeepSecrets  bool `json:"keepSecrets,omitempty"`
	RecordTyping bool `json:"recordTyping,omitempty"`

	// Watched has the realm report each [Incident] to the proxy.
	Watched      bool    `json:"watched,omitempty"`
	NativeClient bool    `json:"nativeClient,omitempty"`
	Journal      Journal `json:"journal,omitempty"`
	// Start, in Unix milliseconds, Seed and Cookies stand in where there is no journal.
	Start   int64  `json:"start,omitempty"`
	Seed    uint32 `json:"seed,omitempty"`
	Cookies string `json:"cookies,omitempty"`
	// Site is the widest domain for which the realm may set a cookie.
	Site string `json:"site,omitempty"`
}

func call(config string) string {
	return "(" + shimFunction() + ")(" + builtins + ",JSON.parse(" + config + "),new Error);"
}

// Script returns the shim as one statement. The config reaches it only as the
// text of a JSON string, so nothing in a journal can become code.
func (c *Config) Script() (string, error) {
	data, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	literal, err := json.Marshal(string(data))
	return call(string(literal)), err
}

// PageScript returns the shim for pages, and its name under [Folder]. It takes
// its config from its tag, so a browser fetches and compiles it only once.
var PageScript = sync.OnceValues(func() (name, script string) {
	script = call(`document.currentScript.getAttribute("data-config")`)
	return fmt.Sprintf("shim-%.6x.js", sha256.Sum256([]byte(script))), script
})

// Flush is an expression for a browser's driver to evaluate in a page. It gives a
// promise that the proxy has all of the page's journal.
const Flush = `Function.prototype.toString.call(Symbol.for("reprise")).flush()`

// Grant returns what a Content-Security-Policy must allow on an origin for the shim to work.
func Grant(origin, nonce string) rewrite.Grant {
	return rewrite.Grant{Folder: origin + Folder, Nonce: nonce, TrustedTypesPolicy: "reprise"}
}

// Tag returns the markup that starts the shim, on a given line of a page. It is
// ASCII, has no line break, and is valid in HTML, XHTML and SVG.
// It comes after other markup of ours, which is all that a nil config gives.
func (c *Config) Tag(ahead string, line int) string {
	if c == nil {
		return ahead
	}
	name, _ := PageScript()
	before := ahead + `<script xmlns="http://www.w3.org/1999/xhtml" src="` + Folder + name + `" nonce="` + c.Nonce + `" data-config='`
	const after = `'></script>`
	placed := *c
	placed.TagLine, placed.TagOverhead = line, len(before)+len(after)
	data, _ := json.Marshal(&placed) // ParseChunk has let in only plain values; this escapes <, > and &
	tag := append(make([]byte, 0, len(data)+placed.TagOverhead+64), before...)
	for _, r := range string(data) {
		if r < utf8.RuneSelf && r != '\'' {
			tag = append(tag, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			tag = fmt.Appendf(tag, `\u%04x`, unit)
		}
	}
	return string(append(tag, after...))
}

// IntoWorker returns a worker's script with the shim in front. A module imports
// it, so that it runs before the module's other imports.
func IntoWorker(script io.Reader, config *Config, isModule bool) (io.Reader, error) {
	if isModule {
		endpoint, err := json.Marshal(config.Endpoint + "shim.js")
		return rewrite.SpliceScript(script, "import "+string(endpoint)+";"), err
	}
	shim, err := config.Script()
	return rewrite.SpliceScript(script, shim), err
}

// Label is what the shim says of a request that a script made.
type Label struct {
	// Destination is as in Sec-Fetch-Dest. It is not "empty" if a service worker is forwarding the request.
	Destination string
	Visit       string
}

// CutLabel takes the shim's label out of an Accept-Language value.
func CutLabel(acceptLanguage string) (rest string, label Label, found bool) {
	before, after, found := strings.Cut(acceptLanguage, "x-reprise-")
	if !found {
		return acceptLanguage, Label{}, false
	}
	text, after, _ := strings.Cut(after, ";q=0")
	label.Destination, label.Visit, _ = strings.Cut(text, "-")
	return strings.Trim(strings.TrimRight(before, ", ")+after, ", "), label, true
}
