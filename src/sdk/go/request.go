package picket

import (
	"context"
	"errors"
	"strings"
	"time"
)

const (
	longestWait = 365 * 24 * time.Hour // that the protocol can spell
	forever     = 100 * longestWait    // longer than any program runs, and short enough to add to
)

// A request is sent, to one daemon after another, until it has an answer or runs out of time.
// Sending twice is harmless, because ACQUIRE carries an id.
type request struct {
	line        string             // without wait=
	spell       func(*conn) string // if set, gives the line afresh for each copy; "" gives up
	wait        time.Duration
	timeout     time.Duration
	stopAtGrace bool            // a grace period is an answer
	abort       <-chan struct{} // ends it with ErrClosed

	start   time.Time
	call    *call // the latest copy
	pending bool  // that copy's reply has not been taken
	inDoubt bool  // an earlier copy may have taken effect
	reached bool  // some daemon has been heard from
	trouble error // the latest reason why it is not served
}

var errTimeUp = errors.New("time is up")

// do returns any answer but "try again". After an error, a copy may still be pending; calling do
// again takes up its reply.
func (q *request) do(ctx context.Context, r *route) (reply, error) {
	if q.start.IsZero() {
		q.start = time.Now()
	}
	timer := time.NewTimer(q.timeout - time.Since(q.start))
	defer timer.Stop()
	for round := 0; ; round++ {
		answer, err := q.exchange(ctx, r, timer)
		if err == errTimeUp {
			if err = q.trouble; err == nil {
				err = errorf(ErrUnavailable, "%s: no answer in time", strings.Join(r.settings.servers, ","))
			}
		}
		if err != nil {
			return answer, err
		}
		if !q.needsRetry(answer, r) {
			r.served()
			return answer, nil
		}
		if q.call.conn.failure() == nil {
			sleep(ctx, backOff(round))
		}
	}
}

// exchange sends one copy, and returns its reply.
func (q *request) exchange(ctx context.Context, r *route, timer *time.Timer) (reply, error) {
	for {
		var replies chan reply
		var connected chan struct{}
		var a *attempt
		if !q.pending {
			if err := q.interruption(ctx); err != nil {
				return reply{}, err
			}
			if a = r.current(q.silence()); isClosed(a.done) && a.err == nil {
				if !q.send(a) {
					return reply{}, errTimeUp
				}
			} else {
				connected = a.done
			}
		}
		if q.pending {
			replies = q.call.reply
		}
		select {
		case answer := <-replies:
			q.pending = false
			return answer, nil
		case <-connected:
			if a.final {
				return reply{}, a.err
			}
			// A daemon's own account of its trouble is worth more than a failure to connect.
			if a.err != nil && (q.trouble == nil || !q.reached) {
				q.trouble = a.err
			}
		case <-timer.C:
			left := q.wait + q.timeout - time.Since(q.start)
			q.reached = q.reached || q.call != nil && q.call.conn.heardSince(q.start)
			if !q.reached || left <= 0 {
				return reply{}, errTimeUp
			}
			timer.Reset(left)
		case <-ctx.Done():
			return reply{}, ctx.Err()
		case <-q.abort:
			return reply{}, ErrClosed
		}
	}
}

func (q *request) interruption(ctx context.Context) error {
	if isClosed(q.abort) {
		return ErrClosed
	}
	return ctx.Err()
}

// silence leaves an urgent request time for another daemon.
func (q *request) silence() time.Duration {
	limit := q.timeout / 3
	if limit < minSilence {
		return minSilence
	}
	if limit > maxSilence {
		return maxSilence
	}
	return limit
}

func (q *request) send(a *attempt) bool {
	line := q.line
	if q.spell != nil {
		if line = q.spell(a.conn); line == "" {
			return false
		}
	}
	left := q.wait - time.Since(q.start)
	if q.wait >= forever {
		line += " wait=forever"
	} else {
		line += durationOption("wait", left)
	}
	if q.trouble == nil && a.problem != "" {
		q.trouble = errorf(ErrUnavailable, "%s: %s", a.conn.server, a.problem)
	}
	q.call, q.pending = a.conn.send(line, left > 0, q.silence()), true
	return true
}

func (q *request) needsRetry(answer reply, r *route) bool {
	c := q.call.conn
	q.reached = q.reached || answer.status != "" || c.heardSince(q.start)
	switch {
	case answer.status == "":
		if q.inDoubt = true; q.trouble == nil {
			q.trouble = c.failure()
		}
		return true
	case answer.status == "AUTH" && r.settings.login != "":
		// A reload has signed this connection out. A new one shows whether that still stands.
		c.close(answer.err("", 0))
		return true
	case answer.inGrace():
		q.trouble = errorf(ErrUnavailable, "%s: %s", c.server, answer.rest)
		return !q.stopAtGrace && (q.wait == 0 || time.Since(q.start) < q.wait)
	case answer.status == "UNAVAILABLE" || answer.status == "NOTLEADER":
		q.inDoubt, q.trouble = true, errorf(ErrUnavailable, "%s: %s", c.server, answer.rest)
		// With nowhere else to go, the connection is worth keeping: it may bind leases.
		if answer.status == "NOTLEADER" || len(r.settings.servers) > 1 {
			c.close(q.trouble)
		}
		return true
	}
	return false
}
