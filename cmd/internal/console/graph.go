package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reprise-archive/reprise/cmd/internal/catalog"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/rewrite"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	maxDrawnPages     = 60
	maxDrawnResources = 60

	nodeWidth, nodeHeight = 230, 40
	columnStep, rowStep   = 280, 50
)

// node is a page or resource in a drawing, which is a forest that grows to the right.
type node struct {
	// Kind is "page", "current" or "resource".
	Kind, ID, Label, Detail, URL string
	X, Y                         int
	children                     []*node
}

type drawing struct {
	Width, Height int
	Nodes         []*node
	Edges         []edge
}

type edge struct{ Kind, Path string }

func (q *request) nodeOf(c *warcstore.Capture, kind string) *node {
	_, address, _ := strings.Cut(c.URL, "://")
	n := &node{Kind: kind, ID: c.PageID(), Label: clip(28, catalog.TitleOf(q.collection, c)), Detail: clip(34, address), URL: c.URL}
	if kind == "resource" {
		n.ID, n.Detail = c.Position(), clip(34, cmp.Or(c.Type, c.MIME)+" from "+rewrite.SplitURL(c.URL).Host())
	}
	return n
}

// draw gives each leaf a row, and puts a node level with its first child.
func draw(roots []*node) (d drawing) {
	var place func(n *node, x int)
	place = func(n *node, x int) {
		n.X, n.Y, d.Nodes, d.Width = x, d.Height+2, append(d.Nodes, n), max(d.Width, x+nodeWidth+2)
		if len(n.children) == 0 {
			d.Height += rowStep
		}
		for _, child := range n.children {
			place(child, x+columnStep)
			from, to, bend := n.Y+nodeHeight/2, child.Y+nodeHeight/2, (columnStep-nodeWidth)/2
			path := fmt.Sprintf("M%d %dh%dV%dH%d", x+nodeWidth, from, bend, to, child.X-2)
			d.Edges = append(d.Edges, edge{child.Kind, path})
		}
	}
	for _, n := range roots {
		place(n, 2)
	}
	return d
}

func (q *request) showGraph() error {
	var pages []*warcstore.Capture
	var older string
	for page := range q.collection.PagesBefore(q.collection.PageByID(q.FormValue("before"))) {
		if page.Status/100 == 3 || stored.IsFrame(q.collection, page.Capture) {
			continue
		} else if len(pages) == maxDrawnPages {
			older = root + "graph?before=" + pages[len(pages)-1].Position()
			break
		}
		pages = append(pages, page.Capture)
	}
	var roots []*node
	nodes := map[string]*node{}
	add := func(page *warcstore.Capture, parent *node) *node {
		n := q.nodeOf(page, "page")
		if nodes[n.ID] = n; parent == nil {
			roots = append(roots, n)
		} else {
			parent.children = append(parent.children, n)
		}
		return n
	}
	for _, page := range slices.Backward(pages) {
		var parent *node
		if before := stored.PageBefore(q.collection, page); before != nil && before.Compare(page) < 0 {
			if parent = nodes[before.PageID()]; parent == nil {
				parent = add(before, nil)
			}
		}
		add(page, parent)
	}
	return q.show("graph", "Link graph", "graph", map[string]any{"Drawing": draw(roots), "Older": older})
}

func (q *request) showVisitGraph() error {
	page, err := q.wholePage()
	if err != nil {
		return err
	}
	found, isBehind, err := q.indexer.current()
	if err != nil {
		return err
	}
	next, hasMore, err := found.Search(q.Context(), catalog.Query{After: page.PageID(), Limit: maxDrawnPages})
	if err != nil {
		return err
	}
	current, resources := q.nodeOf(page, "current"), stored.Resources(q.collection, page)
	for _, hit := range slices.Backward(next) {
		current.children = append(current.children, q.nodeOf(hit.Capture, "page"))
	}
	for _, resource := range resources[:min(len(resources), maxDrawnResources)] {
		current.children = append(current.children, q.nodeOf(resource, "resource"))
	}
	top := current
	if before := stored.PageBefore(q.collection, page); before != nil {
		top = q.nodeOf(before, "page")
		top.children = []*node{current}
	}
	s := q.subjectOf(page, "graph")
	return q.show("visitgraph", s.Title, "pages", struct {
		subject
		Drawing   drawing
		IsPartial bool
	}{s, draw([]*node{top}), isBehind || hasMore || len(resources) > maxDrawnResources})
}
