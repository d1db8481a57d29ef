package picket

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A Lock is one lease. It is held until Unlock, or until it is lost, which is final.
type Lock struct {
	client *Client
	name   string
	id     string
	token  int64
	slot   int
	values context.Context // the one that it was taken with

	mu         sync.Mutex
	terms      options // a renewal may change the owner
	grantedAt  time.Time
	safeUntil  time.Time
	renewAt    time.Time
	keptUntil  time.Time
	pinUntil   time.Time
	keptBy     *conn // where keep is bound
	reclaimOn  *conn // where the latest RECLAIM was sent
	reclaiming bool  // and it has no answer yet
	timer      *time.Timer
	ctx        context.Context
	cancels    []context.CancelFunc
	end        *LostError // once it is lost or given up

	leaving sync.Once
	verdict error // Unlock's
}

// Name returns the lock's first name.
func (l *Lock) Name() string { return l.name }

// Token returns the fencing token. Send it with every write: see picket-fencing(7).
func (l *Lock) Token() int64 { return l.token }

// Slot returns a semaphore's slot, counted from 0.
func (l *Lock) Slot() int { return l.slot }

// SafeUntil returns the time before which the lease cannot run out. Renewals push it back.
func (l *Lock) SafeUntil() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.safeUntil
}

// Err returns nil while the lock is held, and otherwise a LostError. It does no I/O, and reports a
// loss from SafeUntil on whatever the network is doing.
func (l *Lock) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held() {
		return nil
	}
	return l.end
}

// Context returns a context that is cancelled when the lock is lost or given up; Err says why. It
// has the values of the context that the lock was taken with, but does not end with that.
func (l *Lock) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx == nil {
		l.ctx = l.newContext(valuesOnly{l.values})
	}
	return l.ctx
}

func (l *Lock) derive(parent context.Context) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newContext(parent)
}

// newContext needs l.mu.
func (l *Lock) newContext(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	if l.cancels = append(l.cancels, cancel); l.end != nil {
		cancel()
	}
	return &lockContext{ctx, l}
}

// held needs l.mu. It reads the clock, because timers run late after a pause.
func (l *Lock) held() bool {
	if l.end == nil && time.Until(l.safeUntil) <= 0 {
		l.finish(l.lapseReason())
	}
	return l.end == nil
}

func (l *Lock) lapseReason() string {
	limit := l.terms.maxHold
	if limit > 0 && l.safeUntil.Sub(l.grantedAt) >= limit-limit/100-l.terms.ttl/10 {
		return "max_hold"
	}
	return "deadline"
}

func (l *Lock) lose(reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held() {
		l.finish(reason)
	}
}

// finish needs l.mu.
func (l *Lock) finish(reason string) {
	l.end = &LostError{Name: l.name, Token: l.token, Reason: reason}
	l.timer.Stop()
	for _, cancel := range l.cancels {
		cancel()
	}
	// The daemon must not get round to a RECLAIM that nobody stands behind.
	if l.reclaiming || l.reclaimOn != nil && reason == "deadline" {
		l.reclaimOn.fail(errors.New("a lock was not reclaimed in time"))
	}
}

// leave stops looking after the lease. It returns the loss, if that came first.
func (l *Lock) leave(reason string) error {
	l.client.forget(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.held() {
		return l.end
	}
	l.finish(reason)
	return nil
}

// Unlock gives the lock up, and returns nil if it was held to the end. A lost lock needs it too.
// If no daemon answers within the client's timeout, the release goes on in the background.
// Further calls return the same.
func (l *Lock) Unlock() error {
	l.leaving.Do(func() { l.verdict = l.release(l.leave("released")) })
	return l.verdict
}

func (l *Lock) release(loss error) error {
	c := l.client
	q := request{line: leaseRequest("RELEASE", l.name, l.token), timeout: c.settings.timeout}
	r, err := q.do(c.ctx, c.route)
	if errors.Is(err, ErrUnavailable) {
		go l.releaseLater(q)
		return loss
	}
	c.work.Done()
	if loss != nil || err == context.Canceled || releasedItself(&q, r) {
		return loss
	}
	if err != nil {
		return err
	}
	return r.err(l.name, l.token)
}

// releaseLater tries until the lease must have ended.
func (l *Lock) releaseLater(q request) {
	defer l.client.work.Done()
	l.mu.Lock()
	q.start = time.Now()
	q.timeout = remaining(l.safeUntil) + remaining(l.pinUntil) +
		l.terms.ttl + l.terms.keep + time.Second
	l.mu.Unlock()
	_, _ = q.do(l.client.ctx, l.client.route) // nobody is left to tell
}

// Detach stops looking after the lock, and leaves its lease to its TTL or its pin. The client's
// Renew and Release still reach it. It returns nil if the lock was held until now.
func (l *Lock) Detach() error {
	l.leaving.Do(func() {
		l.verdict = l.leave("detached")
		go l.unbind()
	})
	return l.verdict
}

// unbind ends Keep, which would otherwise go on for as long as the client's connection.
func (l *Lock) unbind() {
	c := l.client
	defer c.work.Done()
	if l.terms.keep > 0 {
		q := c.newRequest(leaseRequest("RENEW", l.name, l.token) + " keep=0")
		_, _ = q.do(c.ctx, c.route) // nobody is left to tell
	}
}

type lockKey struct{}

// A lockContext lets later requests find the locks that they are nested in.
type lockContext struct {
	context.Context
	lock *Lock
}

func (c *lockContext) Err() error {
	_ = c.lock.Err() // which cancels, if the deadline has just passed
	return c.Context.Err()
}

func (c *lockContext) Value(key any) any {
	if key == (lockKey{}) {
		return c.lock
	}
	return c.Context.Value(key)
}

func enclosing(ctx context.Context) *Lock {
	l, _ := ctx.Value(lockKey{}).(*Lock)
	return l
}

type valuesOnly struct{ context.Context }

func (valuesOnly) Deadline() (time.Time, bool) { return time.Time{}, false }
func (valuesOnly) Done() <-chan struct{}       { return nil }
func (valuesOnly) Err() error                  { return nil }
