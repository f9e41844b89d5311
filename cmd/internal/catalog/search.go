package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/search/query"
	index "github.com/blevesearch/bleve_index_api"
	"github.com/reprise-archive/reprise/proxy/stored"
	"github.com/reprise-archive/reprise/warcstore"
)

const (
	// MaxResults is how deep a search goes.
	MaxResults = 1000
	maxTerms   = 64
	// A search asks for hits in rounds, each without the pages that it has. Many may be copies, or withheld.
	spareHits = 200
	maxRounds = 12
)

// ErrTooManyWords means that a query has more terms than a search takes.
var ErrTooManyWords = fmt.Errorf("a search takes at most %d words", maxTerms)

// Query says what to find. Each part that is set must hold.
type Query struct {
	// Words must all occur, in any order. Those in double quotes must stand together.
	Words string
	Kind  Kind
	// Host holds for its subdomains too.
	Host, Label string
	// From and Until bound the time; Until is not included.
	From, Until time.Time
	// After is the ID of a page that led to those found.
	After string
	// Skip and Limit count results.
	Skip, Limit int
}

// A Hit stands for all the copies of a page or file that match.
type Hit struct {
	*warcstore.Capture
	Kind    Kind
	Title   string
	Snippet []Span
	// HasCopies says that other captures of it match too.
	HasCopies bool

	id, text string
}

func termQuery(field, text string) *query.TermQuery {
	q := bleve.NewTermQuery(text)
	q.SetField(field)
	return q
}

// compile returns a query for the index, less the pages with some fold keys.
func (q Query) compile(words, without []string) query.Query {
	all := bleve.NewBooleanQuery()
	for _, word := range words {
		inTitle := termQuery(titleField, word)
		inTitle.SetBoost(2)
		all.AddMust(termQuery(wordsField, word))
		all.AddShould(inTitle)
	}
	var narrowing []query.Query
	for name, value := range map[string]string{"kind": string(q.Kind), "host": strings.TrimPrefix(q.Host, "www."), "from": q.After} {
		if value != "" {
			narrowing = append(narrowing, termQuery(tagField, tag(name, value)))
		}
	}
	for _, phrase := range q.phrases() {
		for _, pair := range pairsOf(phrase) {
			narrowing = append(narrowing, termQuery(pairsField, pair))
		}
	}
	if q.Label != "" {
		narrowing = append(narrowing, termQuery(tagField, labelTag(q.Label)))
	}
	if !q.From.IsZero() || !q.Until.IsZero() {
		var until *float64
		if !q.Until.IsZero() {
			until = new(float64(q.Until.Unix()))
		}
		dates := bleve.NewNumericRangeQuery(new(float64(q.From.Unix())), until)
		dates.SetField(dateField)
		narrowing = append(narrowing, dates)
	}
	for _, one := range narrowing {
		one.(query.BoostableQuery).SetBoost(0)
		all.AddMust(one)
	}
	if all.Must == nil {
		all.AddMust(bleve.NewMatchAllQuery())
	}
	for _, fold := range without {
		all.AddMustNot(termQuery(tagField, tag("fold", fold)))
	}
	return all
}

func (q Query) phrases() (phrases [][]string) {
	for i, part := range strings.Split(strings.NewReplacer("“", `"`, "”", `"`, "„", `"`).Replace(q.Words), `"`) {
		if words := queryTerms(part); i%2 == 1 && len(words) > 1 {
			phrases = append(phrases, words)
		}
	}
	return phrases
}

// Search returns the best matches first, or without words the newest. more says that further ones may follow.
func (c *Catalog) Search(ctx context.Context, q Query) (hits []Hit, more bool, err error) {
	words := queryTerms(q.Words)
	if len(words) > maxTerms {
		return nil, false, ErrTooManyWords
	} else if len(words) == 0 && strings.TrimSpace(q.Words) != "" {
		return nil, false, nil
	}
	words = slices.Compact(slices.Sorted(slices.Values(words)))
	c.mu.RLock()
	defer c.mu.RUnlock()
	wanted, phrases := min(q.Skip+q.Limit, MaxResults)+1, q.phrases()
	places, passed := map[string]int{}, 0
	for round := 0; len(hits) < wanted && round < maxRounds; round++ {
		request := bleve.NewSearchRequestOptions(q.compile(words, slices.Collect(maps.Keys(places))), wanted+spareHits<<round, passed, false)
		if request.SortBy([]string{"-_score", "-" + orderField}); len(words) == 0 {
			request.SortBy([]string{"-" + orderField})
			request.Score = "none"
		}
		result, err := c.index.SearchInContext(ctx, request)
		if err != nil {
			return nil, false, err
		}
		var refused []string
		for _, match := range result.Hits {
			fold := match.ID[:foldKeySize]
			if at, met := places[fold]; met {
				hits[at].HasCopies = hits[at].HasCopies || c.collection.PageByID(match.ID[foldKeySize:]) != nil
			} else if len(hits) == wanted {
				continue
			} else if hit, ok := c.hitOf(match.ID, phrases); ok {
				places[fold], hits = len(hits), append(hits, hit)
			} else {
				refused = append(refused, fold)
			}
		}
		if len(result.Hits) < request.Size {
			break
		}
		// The next round meets again those that were refused, unless a copy was taken.
		passed += len(slices.DeleteFunc(refused, func(fold string) bool { _, met := places[fold]; return met }))
	}
	more, hits = len(hits) == wanted && wanted <= MaxResults, hits[min(q.Skip, len(hits), wanted-1):min(len(hits), wanted-1)]
	for i := range hits {
		hit := &hits[i]
		hit.Title, hit.Snippet = TitleOf(c.collection, hit.Capture), snippet(c.textOf(hit), words)
	}
	return hits, more, nil
}

func (c *Catalog) hitOf(id string, phrases [][]string) (Hit, bool) {
	hit := Hit{Capture: c.collection.PageByID(id[foldKeySize:]), id: id}
	if hit.Capture == nil || stored.IsFrame(c.collection, hit.Capture) {
		return hit, false
	}
	_, isPage := c.collection.AsPage(hit.Capture)
	hit.Kind = kindOf(hit.Capture, isPage)
	return hit, !slices.ContainsFunc(phrases, func(phrase []string) bool {
		return !hasPhrase(c.textOf(&hit), phrase) && !hasPhrase(TitleOf(c.collection, hit.Capture), phrase)
	})
}

func (c *Catalog) textOf(hit *Hit) string {
	if hit.text != "" {
		return hit.text
	}
	if entry, err := c.index.Document(hit.id); err == nil && entry != nil {
		entry.VisitFields(func(field index.Field) {
			if field.Name() == textField {
				hit.text = string(field.Value())
			}
		})
	}
	return hit.text
}

// Labels returns some of the labels that have been used, in lower case.
func (c *Catalog) Labels() (labels []string, err error) {
	const most = 200
	c.mu.RLock()
	defer c.mu.RUnlock()
	entries, err := c.index.FieldDictPrefix(tagField, []byte(labelTag("")))
	if err != nil {
		return nil, err
	}
	for len(labels) < most {
		entry, err := entries.Next()
		if entry == nil {
			return labels, errors.Join(err, entries.Close())
		}
		labels = append(labels, strings.TrimPrefix(entry.Term, labelTag("")))
	}
	return labels, entries.Close()
}
