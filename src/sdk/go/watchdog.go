package picket

import (
	"context"
	"strconv"
	"time"
)

const (
	renewalsPerTTL = 6
	// A shorter hold costs no goroutine and no watch: its release tells of a loss soon enough.
	watchDelay      = 40 * time.Millisecond
	watchRetryDelay = time.Second
)

func remaining(t time.Time) time.Duration {
	if d := time.Until(t); d > 0 {
		return d
	}
	return 0
}

// begin takes the grant that answered k.
func (l *Lock) begin(r reply, k *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.token, l.slot = r.token(), int(r.number("slot"))
	l.grantedAt = k.sentAt.Add(r.duration("waited_ms"))
	if l.terms.ttl == 0 {
		l.terms.ttl = r.duration("ttl_ms")
	}
	l.keptUntil = l.grantedAt.Add(l.terms.keep)
	l.extend(r, k)
	delay := time.Until(l.renewAt)
	if delay > watchDelay {
		delay = watchDelay
	}
	l.timer = time.AfterFunc(delay, l.guard)
}

// extend needs l.mu. A lease never gets shorter, so an earlier promise stands.
func (l *Lock) extend(r reply, k *call) {
	from, ttl := k.sentAt.Add(r.duration("waited_ms")), r.duration("ttl_ms")
	safeUntil := r.safeUntil(k.sentAt)
	// The daemon counts what remained of max_hold from when it got round to a RECLAIM.
	if end := l.grantedAt.Add(l.terms.maxHold); l.terms.maxHold > 0 && safeUntil.After(end) {
		safeUntil = end
	}
	if safeUntil.After(l.safeUntil) {
		l.safeUntil = safeUntil
	}
	// As max_hold nears, replies promise less and less. That is no reason to hurry.
	if ttl < l.terms.ttl/renewalsPerTTL && l.terms.maxHold > 0 {
		ttl = l.terms.ttl / renewalsPerTTL
	}
	l.renewAt = from.Add(ttl / renewalsPerTTL)
	l.pinUntil = from.Add(r.duration("pin_ms"))
	if l.terms.keep > 0 {
		l.keptBy = k.conn
	}
}

// guard looks after the lock until its context ends. This goroutine never waits for the network, so
// it is on time for the deadline.
func (l *Lock) guard() {
	ctx := l.Context()
	unconfirmed := make(chan struct{}, 1)
	go l.renewals(ctx, unconfirmed)
	go l.listen(ctx, unconfirmed)
	for l.Err() == nil {
		sleep(ctx, time.Until(l.SafeUntil()))
	}
}

func (l *Lock) renewals(ctx context.Context, unconfirmed <-chan struct{}) {
	for ctx.Err() == nil {
		l.mu.Lock()
		delay, ttl := time.Until(l.renewAt), l.terms.ttl
		var unbound chan struct{}
		if l.keptBy != nil {
			unbound = l.keptBy.broken
		}
		l.mu.Unlock()
		if l.terms.fixed {
			delay = forever
		}
		timer := time.NewTimer(delay)
		select {
		case <-timer.C:
		case <-unbound:
		case <-unconfirmed:
		case <-ctx.Done():
		}
		timer.Stop()
		if l.renew(ctx, options{}) != nil {
			if ttl > 10*time.Second {
				ttl = 10 * time.Second
			}
			sleep(ctx, ttl/10)
		}
	}
}

// listen hears of a revocation, or of a grace period, the moment that it happens.
func (l *Lock) listen(ctx context.Context, unconfirmed chan<- struct{}) {
	c := l.client
	select {
	case c.watches <- struct{}{}:
		defer func() { <-c.watches }()
	case <-ctx.Done():
		return
	}
	for again := true; again; again = sleep(ctx, watchRetryDelay) {
		q := c.newRequest(leaseRequest("CHECK", l.name, l.token))
		q.wait, q.stopAtGrace = forever, true
		r, _ := q.do(ctx, c.route)
		switch {
		case q.pending:
			q.call.cancel()
		case r.status == "LOST":
			l.lose(r.lossReason())
		case r.inGrace() && !l.terms.fixed: // the grace period outlasts a fixed lease
			select {
			case unconfirmed <- struct{}{}:
			default:
			}
		}
	}
}

// Renew extends the lease now, which only a Fixed one needs. It also changes the Owner or the Pin.
// After ErrUnavailable the renewal goes on in the background, until SafeUntil.
func (l *Lock) Renew(ctx context.Context, opts ...Option) error {
	o, err := renewalOptions(opts)
	if err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() { result <- l.renew(l.Context(), o) }()
	timer := time.NewTimer(l.client.settings.timeout)
	defer timer.Stop()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return errorf(ErrUnavailable, "the renewal of %q was not confirmed in time", l.name)
	}
}

// renew tries until the deadline. If a daemon in a grace period cannot vouch for the lease, it
// reclaims it, and then asks again for what RECLAIM cannot carry.
func (l *Lock) renew(ctx context.Context, o options) error {
	isPlain := o.spellRenewal() == ""
	o.keep = l.terms.keep
	for {
		q := request{line: leaseRequest("RENEW", l.name, l.token) + o.spellRenewal()}
		r, err := l.confirm(ctx, &q, o)
		if !r.inGrace() {
			return err
		}
		q = request{spell: l.spellReclaim}
		if _, err = l.confirm(ctx, &q, options{}); err != nil || isPlain {
			return err
		}
	}
}

func (l *Lock) confirm(ctx context.Context, q *request, asked options) (reply, error) {
	q.timeout, q.stopAtGrace = time.Until(l.SafeUntil()), true
	r, err := q.do(ctx, l.client.route)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held() {
		return reply{}, l.end
	}
	if q.spell != nil && !q.pending {
		l.reclaiming = false
	}
	switch {
	case err != nil:
		return r, err
	case r.status == "LOST":
		l.finish(r.lossReason())
	case r.status == "OK":
		l.extend(r, q.call)
		if asked.keep > 0 {
			l.keptUntil = q.call.sentAt.Add(asked.keep)
		}
		if asked.owner != "" {
			l.terms.owner = asked.owner
		}
	}
	return r, r.err(l.name, l.token)
}

// spellReclaim returns "" once the deadline has passed.
func (l *Lock) spellReclaim(c *conn) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held() {
		return ""
	}
	l.reclaimOn, l.reclaiming = c, true
	o := l.terms
	o.keep, o.pin = remaining(l.keptUntil), remaining(l.pinUntil)
	o.minHold = remaining(l.grantedAt.Add(o.minHold))
	if o.maxHold > 0 {
		o.maxHold = remaining(l.grantedAt.Add(o.maxHold)) + 1
	}
	line := leaseRequest("RECLAIM", l.name, l.token) + " id=" + l.id + o.spell()
	if o.hasLimit {
		line += " slot=" + strconv.Itoa(l.slot)
	}
	return line
}
