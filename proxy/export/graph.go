package export

import (
	"bufio"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/reprise-archive/reprise/warcstore"
)

const graphStart = xml.Header + `<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="url" for="node" attr.name="url" attr.type="string"/>
<key id="label" for="node" attr.name="label" attr.type="string"/>
<key id="kind" for="node" attr.name="kind" attr.type="string"/>
<key id="mime" for="node" attr.name="mime" attr.type="string"/>
<key id="relation" for="edge" attr.name="relation" attr.type="string"/>
<graph edgedefault="directed">
`

func escaped(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // it writes to memory
	return b.String()
}

// writeGraph writes GraphML with a node for each URL, and an edge where a page led to another or loaded a resource.
func writeGraph(ctx context.Context, collection *warcstore.Collection, w io.Writer, holds func(*warcstore.Capture) bool, secrets redact.Rule) (report warcstore.ExportReport, _ error) {
	out, nodes, edges := bufio.NewWriter(w), map[uint64]bool{}, map[[2]uint64]bool{}
	_, _ = out.WriteString(graphStart) // Flush returns any error
	node := func(c *warcstore.Capture) uint64 {
		id := xxhash.Sum64String(c.URL)
		if !nodes[id] {
			nodes[id], report.Captures = true, report.Captures+1
			url, kind, label := secrets.URL(c.URL), "resource", ""
			if page, ok := collection.AsPage(c); ok {
				kind, label = "page", stored.Title(collection, page)
			}
			fmt.Fprintf(out, `<node id="n%x"><data key="url">%s</data><data key="label">%s</data><data key="kind">%s</data><data key="mime">%s</data></node>`+"\n",
				id, escaped(url), escaped(cmp.Or(label, url)), kind, escaped(c.MIME))
		}
		return id
	}
	edge := func(from, to *warcstore.Capture, relation string) {
		if ends := [2]uint64{node(from), node(to)}; !edges[ends] && ends[0] != ends[1] {
			edges[ends] = true
			fmt.Fprintf(out, `<edge source="n%x" target="n%x"><data key="relation">%s</data></edge>`+"\n", ends[0], ends[1], relation)
		}
	}
	for page := range stored.Pages(collection, nil) {
		if ctx.Err() != nil {
			return report, ctx.Err()
		} else if !holds(page.Capture) {
			continue
		}
		node(page.Capture)
		if before := stored.PageBefore(collection, page.Capture); before != nil && holds(before) {
			edge(before, page.Capture, "led to")
		}
		for _, resource := range stored.Resources(collection, page.Capture) {
			edge(page.Capture, resource, "loaded")
		}
	}
	_, _ = out.WriteString("</graph>\n</graphml>\n")
	return report, out.Flush()
}
