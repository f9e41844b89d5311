package inject_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/reprise-archive/reprise/inject"
	"github.com/reprise-archive/reprise/rewrite/redact"
	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
	"golang.org/x/net/html"
)

const hostile = "'></script><script>alert(\"é😀\")</script>\u2028\n&amp;`${a}`"

func configHolding(text string) *inject.Config {
	return &inject.Config{Mode: inject.Replay, Journal: []inject.Chunk{{Logs: []inject.LogPiece{{Name: text, Values: []any{text}}}}}}
}

func TestJournalStaysDataInATag(t *testing.T) {
	config := configHolding(hostile)
	tag := config.Tag("", 3)
	if strings.ContainsFunc(tag, func(r rune) bool { return r > '~' || r < ' ' }) || strings.Count(tag, "<") != 2 {
		t.Fatalf("the tag is not plain: %s", tag)
	}
	tokens := html.NewTokenizer(strings.NewReader(tag))
	tokens.Next()
	attributes := tokens.Token().Attr
	data := attributes[len(attributes)-1].Val
	var read inject.Config
	if err := json.Unmarshal([]byte(data), &read); err != nil || !reflect.DeepEqual(read.Journal, config.Journal) {
		t.Errorf("read back as %+v, %v", read, err)
	}
	if read.TagLine != 3 || read.TagOverhead+len(data) != len(tag) {
		t.Errorf("the tag of %d bytes describes itself as %+v", len(tag), read)
	}
}

func TestScriptIsOneStatementOnOneLine(t *testing.T) {
	script, err := configHolding(hostile).Script()
	if err != nil || strings.ContainsAny(script, "\r\n\u2028") {
		t.Fatalf("it has a line break, or failed: %v", err)
	}
	if tree, err := js.Parse(parse.NewInputString(script), js.Options{}); err != nil || len(tree.List) != 1 {
		t.Errorf("it does not parse as one statement: %v", err)
	}
}

func TestParseChunkRefusesAllElse(t *testing.T) {
	for _, data := range []string{
		``, `[]`, `{}`, `{"logs":[{"values":[{}]}]}`, `{"logs":[{"values":[],"from":-1}]}`, `{"logs":[{"values":[],"from":1e15}]}`,
		`{"logs":[{"values":[1],"repeats":[1,2]}]}`, `{"logs":[{"values":["a"],"deltas":true}]}`, `{"logs":[]} more`,
	} {
		if _, err := inject.ParseChunk([]byte(data)); err == nil {
			t.Errorf("%s was taken", data)
		}
	}
}

func TestStoredStateIsRedacted(t *testing.T) {
	chunk, err := inject.ParseChunk([]byte(`{"logs":[
		{"name":"cookies","values":["theme=dark; csrftoken=CANARY"]},
		{"name":"storage localStorage my token","values":["CANARY",false,null]},
		{"name":"storage sessionStorage user","values":["{\"name\":\"ann\",\"password\":\"CANARY\"}"]},
		{"name":"crypto 0","values":["CANARY0000000000000000000000000000000000000000000000000000000000"]},
		{"name":"referrer","values":["https://a.test/?token=CANARY"]}]}`))
	changed := chunk.Redact(redact.Named)
	kept, _ := json.Marshal(chunk)
	if text := string(kept); err != nil || !changed || strings.Contains(text, "CANARY") || !strings.Contains(text, "theme=dark") || !strings.Contains(text, "ann") {
		t.Errorf("got %s, %v", kept, err)
	}
}

func TestCutLabel(t *testing.T) {
	for value, want := range map[string]string{"de, en;q=0.5, x-reprise-script-ab12;q=0": "de, en;q=0.5", "x-reprise-script-ab12;q=0": "", "x-reprise-script-ab12;q=0, fr": "fr"} {
		if rest, label, found := inject.CutLabel(value); !found || rest != want || label != (inject.Label{Destination: "script", Visit: "ab12"}) {
			t.Errorf("%s: got %q, %v", value, rest, label)
		}
	}
}

func FuzzChunk(f *testing.F) {
	f.Add(`{"life":"a","logs":[{"name":"cookies","values":["a=b",1],"repeats":[0,2]}],"wanted":{"base":"https://a.test/","srcsets":["a 2x"]}}`)
	f.Fuzz(func(t *testing.T, data string) {
		chunk, err := inject.ParseChunk([]byte(data))
		if err != nil {
			return
		}
		chunk.Redact(redact.Named)
		if tag := (&inject.Config{Journal: []inject.Chunk{chunk}}).Tag("", 1); strings.Count(tag, "<") != 2 || strings.Count(tag, "'") != 2 {
			t.Errorf("the journal left its attribute: %s", tag)
		}
	})
}
