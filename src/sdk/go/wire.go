package picket

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameSize  = 512
	maxOwnerSize = 128
	maxNames     = 32
	maxHolding   = 256
)

// checkText keeps out what would break a request's line, and with it everybody's connection.
func checkText(what, text string, maxSize int) error {
	switch {
	case text == "":
		return errorf(ErrInvalid, "%s is empty", what)
	case len(text) > maxSize:
		return errorf(ErrInvalid, "%s is longer than %d bytes", what, maxSize)
	case !utf8.ValidString(text):
		return errorf(ErrInvalid, "%s is not UTF-8", what)
	case strings.IndexFunc(text, unicode.IsControl) >= 0:
		return errorf(ErrInvalid, "%s holds a control character", what)
	}
	return nil
}

func checkName(name string) error { return checkText("a lock's name", name, maxNameSize) }

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(text string) string { return `"` + escaper.Replace(text) + `"` }

// millis spells a duration, rounded up so that a short one does not become zero.
func millis(d time.Duration) string {
	return strconv.FormatInt(int64((d-1)/time.Millisecond+1), 10) + "ms"
}

// durationOption spells " key=...ms", or nothing unless d is positive.
func durationOption(key string, d time.Duration) string {
	if d <= 0 {
		return ""
	}
	return " " + key + "=" + millis(d)
}

// leaseRequest starts a request about a lease.
func leaseRequest(verb, name string, token int64) string {
	return verb + " " + quote(name) + " " + strconv.FormatInt(token, 10)
}

// A reply is one line from a daemon, without its tag.
type reply struct {
	status string // OK, PONG, BUSY, LOST, or the code of an ERR; empty if the connection broke
	rest   string
}

// parseReply returns a zero tag for an untagged line, and false for one that is not Picket's.
func parseReply(line string) (tag uint64, r reply, ok bool) {
	if strings.HasPrefix(line, "@") {
		var word string
		word, line, _ = strings.Cut(line[1:], " ")
		tag, _ = strconv.ParseUint(word, 10, 64)
	}
	r.status, r.rest, _ = strings.Cut(line, " ")
	switch r.status {
	case "OK", "PONG", "BUSY", "LOST":
		return tag, r, tag != 0
	case "ERR":
		r.status, r.rest, _ = strings.Cut(r.rest, " ")
		return tag, r, r.status != "" && r.status != "OK"
	}
	return 0, reply{}, false
}

// field returns the value of key=value, or "".
func (r reply) field(key string) string {
	for rest := r.rest; rest != ""; {
		var word string
		word, rest = cutWord(rest)
		if name, value, _ := strings.Cut(word, "="); name == key {
			return value
		}
	}
	return ""
}

func cutWord(text string) (word, rest string) {
	if word, rest, _ = strings.Cut(text, " "); !strings.Contains(word, `"`) {
		return word, rest
	}
	var plain []byte
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == ' ' && !quoted:
			return string(plain), text[i+1:]
		case c == '\\' && quoted && i+1 < len(text):
			i++
			plain = append(plain, text[i])
		default:
			plain = append(plain, c)
		}
	}
	return string(plain), ""
}

func (r reply) number(key string) int64 {
	n, _ := strconv.ParseInt(r.field(key), 10, 64)
	return n
}

func (r reply) duration(key string) time.Duration {
	return time.Duration(r.number(key)) * time.Millisecond
}

func (r reply) token() int64 {
	word, _, _ := strings.Cut(r.rest, " ")
	token, _ := strconv.ParseInt(word, 10, 64)
	return token
}

func (r reply) inGrace() bool {
	return r.status == "UNAVAILABLE" && strings.HasPrefix(r.rest, "reason=grace")
}

// safeUntil is the deadline that an OK promises, less 0.1% for the drift of clocks.
func (r reply) safeUntil(sentAt time.Time) time.Time {
	promised := r.duration("waited_ms") + r.duration("ttl_ms")
	return sentAt.Add(promised - promised/1000)
}

func (r reply) lossReason() string {
	if reason := r.field("reason"); reason != "" {
		return reason
	}
	return "unknown"
}

// err returns nil for an OK. The name and the token only go into the error.
func (r reply) err(name string, token int64) error {
	kind := ErrInvalid
	switch r.status {
	case "OK":
		return nil
	case "BUSY":
		return &BusyError{
			Name: name, Owner: r.field("owner"), TTL: r.duration("ttl_ms"),
			Waiters: int(r.number("waiters")), Cycle: r.field("cycle"), Owners: r.field("owners"),
		}
	case "LOST":
		return &LostError{Name: name, Token: token, Reason: r.lossReason()}
	case "AUTH", "DENIED":
		kind = ErrDenied
	case "CONFLICT":
		kind = ErrConflict
	case "LIMIT":
		kind = ErrLimit
	case "UNAVAILABLE", "NOTLEADER":
		kind = ErrUnavailable
	}
	return errorf(kind, "%s", r.rest)
}
