package picket

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"sort"
	"strconv"
	"strings"
	"time"
)

const (
	maxStaleGrants = 3
	unknownTTL     = time.Minute // how long to chase a grant whose TTL the daemon chose
)

// Lock waits for a lock until ctx ends, or for as long as Wait says. Giving up leaves no lock
// behind. Once it has returned, ctx no longer matters: the lock is held until Unlock.
//
// Locks are not re-entrant. If ctx descends from the context of other locks, a wait that could
// never end because of those fails with ErrDeadlock.
func (c *Client) Lock(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	return c.acquire(ctx, name, forever, opts)
}

// TryLock is Lock with no wait, unless Wait gives one.
func (c *Client) TryLock(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	return c.acquire(ctx, name, 0, opts)
}

// Do calls work under a lock, with a context that ends with ctx or with the lock. If the lock was
// lost meanwhile it returns a LostError, which wraps work's error; otherwise just work's error.
func (c *Client) Do(ctx context.Context, name string, work func(context.Context, *Lock) error,
	opts ...Option) (err error) {
	l, err := c.Lock(ctx, name, opts...)
	if err != nil {
		return err
	}
	inner := l.derive(ctx)
	defer func() {
		if lost, ok := l.Unlock().(*LostError); ok && lost.Reason != "detached" {
			err = &LostError{Name: lost.Name, Token: lost.Token, Reason: lost.Reason, Err: err}
		}
	}()
	return work(inner, l)
}

func (c *Client) acquire(ctx context.Context, name string, wait time.Duration,
	opts []Option) (*Lock, error) {
	l := &Lock{client: c, name: name, values: ctx, terms: options{wait: wait}}
	if err := checkName(name); err != nil {
		return nil, err
	}
	if err := l.terms.apply(opts); err != nil {
		return nil, err
	}
	if l.terms.owner == "" {
		l.terms.owner = c.settings.owner
	}
	var id [16]byte
	if _, err := rand.Read(id[:]); err != nil {
		return nil, errorf(ErrUnavailable, "cannot make a random id: %v", err)
	}
	l.id = hex.EncodeToString(id[:])
	if err := c.begin(); err != nil {
		return nil, err
	}

	q := c.newRequest(l.spellAcquire(l.terms))
	if q.wait = l.terms.wait; q.wait > 0 {
		q.line += c.spellHolding(ctx, l.terms.holding)
	}
	r, err := c.awaitVerdict(ctx, &q)
	if err == nil {
		err = r.err(name, 0)
	}
	if err == nil {
		if l.begin(r, q.call); c.adopt(l) {
			return l, nil
		}
		go l.Unlock()
		return nil, ErrClosed
	}
	if q.pending || q.inDoubt && r.status != "BUSY" {
		go c.undo(q, l)
	} else {
		c.work.Done()
	}
	return nil, err
}

func (l *Lock) spellAcquire(o options) string {
	return "ACQUIRE " + quote(l.name) + " id=" + l.id + o.spell()
}

// awaitVerdict asks until there is an answer to pass on. A grant that was slow to arrive is not
// one: asking again with the same id tells how much of it is really left.
func (c *Client) awaitVerdict(ctx context.Context, q *request) (reply, error) {
	for stale := 0; stale < maxStaleGrants; {
		r, err := q.do(ctx, c.route)
		if r.status == "BUSY" && r.field("reason") == "cancelled" {
			q.inDoubt = true // a delayed copy, from an earlier connection, has taken its place
			continue
		}
		if err != nil || r.status != "OK" {
			return r, err
		}
		left := time.Until(r.safeUntil(q.call.sentAt))
		if left > r.duration("ttl_ms")/2 || stale > 0 && left > 0 {
			return r, nil
		}
		q.inDoubt = true
		stale++
	}
	return reply{}, errorf(ErrUnavailable,
		"each grant ran out before it arrived: ask for a longer TTL")
}

// undo releases whatever an abandoned ACQUIRE has got. Sent again, with its id and without its
// wait, the request returns that lease.
func (c *Client) undo(q request, l *Lock) {
	defer c.work.Done()
	if q.pending {
		q.call.cancel()
	}
	ttl := l.terms.ttl
	if ttl == 0 {
		ttl = unknownTTL
	}
	// If the request never arrived, this copy takes the lock, and must not block it for long.
	brief := l.terms
	brief.minHold, brief.pin = 0, 0
	q.line, q.start, q.wait, q.abort = l.spellAcquire(brief), time.Now(), 0, nil
	q.timeout = c.settings.timeout + ttl + l.terms.keep + l.terms.pin
	if r, err := q.do(c.ctx, c.route); err == nil && r.status == "OK" {
		release := request{line: leaseRequest("RELEASE", l.name, r.token()), timeout: q.timeout}
		_, _ = release.do(c.ctx, c.route) // nobody is left to tell
	}
}

// spellHolding leaves out fixed leases: they end by themselves, so waiting for one is no deadlock.
func (c *Client) spellHolding(ctx context.Context, given []*Lock) string {
	var tokens []int64
	add := func(l *Lock) {
		if l.client == c && !l.terms.fixed && l.Err() == nil {
			tokens = append(tokens, l.token)
		}
	}
	for _, l := range given {
		add(l)
	}
	for l := enclosing(ctx); l != nil; l = enclosing(l.values) {
		add(l)
	}
	if len(tokens) == 0 {
		return ""
	}
	sort.Slice(tokens, func(i, j int) bool { return tokens[i] > tokens[j] })
	words := make([]string, 0, len(tokens))
	for i := 0; i < len(tokens) && i < maxHolding; i++ {
		words = append(words, strconv.FormatInt(tokens[i], 10))
	}
	return " holding=" + strings.Join(words, ",")
}
