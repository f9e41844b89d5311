package catalog

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const maxTermSize = 64

// A term is a word as it is indexed, with its place in the text.
type term struct {
	text       string
	start, end int
}

// unspaced scripts do not mark where words end, or join particles to them. They are indexed by pairs of letters.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// People leave out the marks of these scripts when they search.
var looselyMarked = []*unicode.RangeTable{unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Arabic, unicode.Hebrew}

var plainLetters = strings.NewReplacer("ø", "o", "ł", "l", "đ", "d", "ı", "i", "æ", "ae", "œ", "oe", "ـ", "")

// folded takes away case, width and accents.
func folded(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(word)
	}
	base := rune(0)
	return norm.NFC.String(plainLetters.Replace(strings.Map(func(r rune) rune {
		if !unicode.IsMark(r) {
			base = r
		} else if unicode.In(base, looselyMarked...) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(word)))))
}

func isUnspaced(r rune) bool {
	return r >= 0x0e00 && (unicode.In(r, unspaced...) || r == 'ー' || r == 'ｰ')
}

// continues reports whether r belongs to the letter before it.
func continues(r rune) bool { return r >= 0x300 && (unicode.IsMark(r) || r == 'ﾞ' || r == 'ﾟ') }

// terms yields a text's terms in order. A query needs a single unspaced letter only where it stands alone.
func terms(text string, isQuery bool) iter.Seq[term] {
	return func(yield func(term) bool) {
		emit := func(start, end int) bool {
			return end-start > maxTermSize || yield(term{folded(text[start:end]), start, end})
		}
		previous := -1 // where the unspaced letter before this one began
		for at := 0; at < len(text); {
			first, size := utf8.DecodeRuneInString(text[at:])
			if !unicode.IsLetter(first) && !unicode.IsDigit(first) {
				at, previous = at+size, -1
				continue
			}
			isLetter, end := isUnspaced(first), at+size
			next := rune(0)
			for ; end < len(text); end, next = end+size, 0 {
				next, size = utf8.DecodeRuneInString(text[end:])
				if !continues(next) && (isLetter || isUnspaced(next) || !unicode.IsLetter(next) && !unicode.IsDigit(next)) {
					break
				}
			}
			inPair := isLetter && previous >= 0
			if inPair && !emit(previous, end) || (!isQuery || !isLetter || !inPair && !isUnspaced(next)) && !emit(at, end) {
				return
			}
			if previous = -1; isLetter {
				previous = at
			}
			at = end
		}
	}
}

func queryTerms(text string) (found []string) {
	for t := range terms(text, true) {
		found = append(found, t.text)
	}
	return found
}
