package rewrite

import (
	"html"
	"slices"
	"strings"
)

// inlineElements do not part the words on either side of them.
var inlineElements = []string{
	"a", "abbr", "b", "bdi", "bdo", "cite", "code", "em", "font", "i", "kbd", "mark", "q", "s", "samp", "small", "span", "strong", "sub", "sup", "u", "var", "wbr",
}

// Text returns what a page's markup says without its scripts and styles, with a line for each block.
func Text(markup []byte) string {
	var text, block strings.Builder
	endBlock := func() {
		if words := strings.Fields(html.UnescapeString(block.String())); len(words) > 0 {
			text.WriteString(strings.Join(words, " ") + "\n")
		}
		block.Reset()
	}
	unshown, follows := 0, ""
	for t := range tokens(markup) {
		switch {
		case t.kind == textToken && unshown == 0:
			block.Write(markup[t.start:t.end])
		case t.kind != startTag && t.kind != endTag:
		case (t.name == "template" || t.name == "noscript") && t.kind == startTag:
			unshown++
		case t.name == "template" || t.name == "noscript":
			unshown = max(unshown-1, 0)
		case t.name == "a" && t.kind == startTag && follows == "a": // as in a menu
			block.WriteByte(' ')
		case !slices.Contains(inlineElements, t.name):
			endBlock()
		}
		follows = t.name
	}
	endBlock()
	return text.String()
}
