package inject

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"sync"
)

//go:embed badge.js
var badgeSource string

// BadgeAction is the path under [Folder] at which a badge asks what to show.
const BadgeAction = "badge"

// Badge is what a page's badge shows.
type Badge struct {
	Mode string `json:"mode"`
	Text string `json:"text"`
	// IsStale says that the page is not what the mode would give.
	IsStale  bool      `json:"isStale"`
	Reload   bool      `json:"reload"`
	Comments []Comment `json:"comments"`
}

// Comment is an annotation, with the text that it is on, if any.
type Comment struct {
	Text    string `json:"text"`
	IsLabel bool   `json:"isLabel"`
	Exact   string `json:"exact"`
	Prefix  string `json:"prefix"`
	Suffix  string `json:"suffix"`
}

// BadgeVersion returns a short name for a text.
func BadgeVersion(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// BadgeScript returns the badge's script, and its name under [Folder].
var BadgeScript = sync.OnceValues(func() (name, script string) {
	return "badge-" + BadgeVersion(badgeSource) + ".js", minified(badgeSource)
})

// BadgeTag returns the markup that starts a badge. It goes before the shim's, so that it finds the natives untouched.
func BadgeTag(token, nonce string) string {
	name, _ := BadgeScript()
	return `<script xmlns="http://www.w3.org/1999/xhtml" src="` + Folder + name + `" nonce="` + nonce + `" data-token="` + token + `"></script>`
}
