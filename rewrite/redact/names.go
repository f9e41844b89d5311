package redact

import (
	"slices"
	"strings"
)

// class is how strongly a name suggests a credential.
type class int

const (
	ordinary class = iota
	vague          // only a long, random-looking value is one: key, code
	likely         // any but a very short value is one: sid, auth
	token
	pin // a password in a body, but in a URL as often a place or a picture
	shortPassword
	password
)

// endings count at the end of a name, even inside a word: csrfmiddlewaretoken.
var endings = []struct {
	text  string
	class class
}{
	{"password", password}, {"passwd", password}, {"passphrase", password}, {"passcode", password}, {"pwd", password},
	{"passwort", password}, {"cardnumber", password}, {"securitycode", password}, {"verificationcode", password},
	{"token", token}, {"tokens", token}, {"secret", token}, {"apikey", token}, {"accesskey", token}, {"privatekey", token},
	{"secretkey", token}, {"sessionkey", token}, {"authkey", token}, {"subscriptionkey", token}, {"sessionid", token},
	{"sessid", token}, {"authorization", token}, {"credential", token}, {"credentials", token}, {"jwt", token},
	{"csrf", token}, {"xsrf", token}, {"signature", token}, {"bearer", token}, {"assertion", token},
	{"samlresponse", token}, {"codeverifier", token}, {"authcode", token}, {"authorizationcode", token},
}

// lastWords count only as a name's last word: sid, but not "subsid".
var lastWords = map[string]class{
	"otp": password, "totp": password, "cvv": password, "cvc": password,
	"pass": shortPassword, "pw": shortPassword, "pin": pin,
	"sid": likely, "session": likely, "sess": likely, "auth": likely,
	"key": vague, "code": vague, "sig": vague, "ticket": vague, "hmac": vague,
}

// fillers may follow the telling word: password_confirmation, tokenValue.
var fillers = []string{"confirm", "confirmation", "repeat", "again", "new", "old", "current", "value", "hash", "v"}

func isUpper(c byte) bool  { return c >= 'A' && c <= 'Z' }
func isLower(c byte) bool  { return c >= 'a' && c <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }
func isLetter(c byte) bool { return isUpper(c) || isLower(c) }

// cutLastWord splits at a separator or a capital.
func cutLastWord(name string) (rest, word string) {
	end := len(name)
	for end > 0 && !isLetter(name[end-1]) {
		end--
	}
	start := end
	for start > 0 && isLetter(name[start-1]) {
		if start--; isUpper(name[start]) && start > 0 && isLower(name[start-1]) {
			break
		}
	}
	return name[:start], name[start:end]
}

// IsCredentialName reports whether a field's name says that it is for a credential, whatever it holds so far.
func IsCredentialName(name string) bool { return classify(name) >= token }

func classify(name string) class {
	rest, word := cutLastWord(name)
	for rest != "" && slices.ContainsFunc(fillers, func(filler string) bool { return len(filler) == len(word) && strings.EqualFold(filler, word) }) {
		rest, word = cutLastWord(rest)
	}
	var buffer [24]byte // holds the longest ending
	at := len(buffer)
	for i := len(rest) + len(word) - 1; i >= 0 && at > 0; i-- {
		if isLetter(name[i]) {
			at--
			buffer[at] = name[i] | 0x20
		}
	}
	letters := buffer[at:]
	for _, ending := range endings {
		if n := len(letters) - len(ending.text); n >= 0 && letters[n] == ending.text[0] && string(letters[n:]) == ending.text {
			return ending.class
		}
	}
	return lastWords[string(letters[max(len(letters)-len(word), 0):])]
}
