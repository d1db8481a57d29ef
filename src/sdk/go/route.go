package picket

import (
	"context"
	"errors"
	"sync"
	"time"
)

// How long a daemon may take to answer PING, or to take a connection.
const (
	minSilence = 250 * time.Millisecond
	maxSilence = time.Second
)

// A route keeps one connection open, for as long as calls ask for it, to one daemon after another.
type route struct {
	ctx      context.Context // ends when the client has closed
	settings *settings
	census   census

	mu       sync.Mutex
	latest   *attempt
	index    int
	failures int // since a call was last served
	silences int // attempts in a row that ran out of time
	refusals int
}

// An attempt is one try at one address. Its results are set when done is closed.
type attempt struct {
	done    chan struct{}
	conn    *conn
	problem string // why the daemon says that it cannot serve
	err     error
	final   bool // trying on would not help
}

func newRoute(ctx context.Context, s *settings) *route {
	return &route{ctx: ctx, settings: s, census: census{
		settings: s, known: map[string]identity{}, apart: map[[4]string]bool{},
	}}
}

// current returns an attempt that is under way or still connected. If it has to start one, that
// puts up with so much silence.
func (r *route) current(silence time.Duration) *attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	servers := r.settings.servers
	var pause time.Duration
	if a := r.latest; a != nil {
		if !isClosed(a.done) || a.err == nil && !isClosed(a.conn.broken) {
			return a
		}
		r.index = (r.index + 1) % len(servers)
		if r.failures++; r.failures%len(servers) == 0 {
			pause = backOff(r.failures/len(servers) - 1)
		}
	}
	for round := 0; round < r.silences/len(servers) && silence < 8*maxSilence; round++ {
		silence *= 2
	}
	r.latest = &attempt{done: make(chan struct{})}
	go r.try(r.latest, servers[r.index], pause, silence)
	return r.latest
}

func (r *route) try(a *attempt, server string, pause, silence time.Duration) {
	sleep(r.ctx, pause)
	ctx, cancel := context.WithTimeout(r.ctx, silence)
	defer cancel()
	began := time.Now()
	var id identity
	if a.conn, a.err = dial(ctx, r.settings, server); a.err == nil {
		id, a.err = identify(ctx, a.conn)
	}
	wasSilent := a.err != nil && ctx.Err() != nil
	if a.problem = id.Problem; a.err == nil {
		a.err = r.census.check(r.ctx, a.conn, id, time.Since(began))
	}

	r.mu.Lock()
	if wasSilent {
		r.silences++
	} else if a.err == nil {
		r.silences, r.refusals = 0, 0
	} else if errors.Is(a.err, ErrDenied) {
		// One daemon may be misconfigured, so each gets its turn.
		r.refusals++
		a.final = r.refusals >= len(r.settings.servers)
	} else {
		a.final = errors.Is(a.err, ErrInvalid)
	}
	close(a.done)
	r.mu.Unlock()

	if a.conn == nil {
		return
	}
	if a.err == nil {
		select {
		case <-r.ctx.Done():
		case <-a.conn.broken:
		}
	}
	a.conn.close(ErrClosed)
}

func (r *route) served() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = 0
}

func backOff(round int) time.Duration {
	if round > 4 {
		round = 4
	}
	longest := 10 * time.Millisecond << round
	return longest - time.Duration(time.Now().Nanosecond())%(longest/2) // clients drift apart
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
