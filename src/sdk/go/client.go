// Package picket takes locks with fencing tokens from a Picket server.
//
//	client, err := picket.New(picket.Config{})
//	...
//	err = client.Do(ctx, "stock:88231", func(ctx context.Context, lock *picket.Lock) error {
//		return sell(ctx, lock.Token()) // ctx is cancelled if the lock is lost
//	})
//
// A client reconnects, retries, and renews and reclaims its locks, by the rules in
// picket-protocol(7). Everything here is safe for use by several goroutines.
package picket

import (
	"context"
	"sync"
	"time"
)

const (
	closeTime  = time.Second // what Close spends on unfinished releases
	maxWatches = 4096        // a daemon bounds the waits of a connection
)

// A Client is one connection, which any number of goroutines may share.
type Client struct {
	settings *settings // a pointer, so that printing a Client does not show its secret
	route    *route
	ctx      context.Context // ends when Close does
	stop     context.CancelFunc
	closing  chan struct{}
	watches  chan struct{}  // a semaphore, for the locks that listen for their revocation
	work     sync.WaitGroup // whatever may still have a lease to release

	mu    sync.Mutex
	locks map[*Lock]struct{}
}

// New checks the configuration and reads its files. The first request connects.
func New(config Config) (*Client, error) {
	s, err := config.settings()
	if err != nil {
		return nil, err
	}
	c := &Client{
		settings: &s, closing: make(chan struct{}), watches: make(chan struct{}, maxWatches),
		locks: map[*Lock]struct{}{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.route = newRoute(c.ctx, c.settings)
	return c, nil
}

// Close ends every call, and releases the locks that remain: they are lost, as "closed".
// It spends at most a second on that, and always returns nil.
func (c *Client) Close() error {
	c.mu.Lock()
	locks := c.locks
	if c.locks = nil; locks != nil {
		close(c.closing)
	}
	c.mu.Unlock()
	for l := range locks {
		l.lose("closed")
		go l.Unlock()
	}
	go func() {
		c.work.Wait()
		c.stop()
	}()
	sleep(c.ctx, closeTime)
	c.stop()
	return nil
}

// begin counts one piece of work that Close should wait for.
func (c *Client) begin() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.locks == nil {
		return ErrClosed
	}
	c.work.Add(1)
	return nil
}

// adopt returns false if the client is closing.
func (c *Client) adopt(l *Lock) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.locks != nil {
		c.locks[l] = struct{}{}
	}
	return c.locks != nil
}

func (c *Client) forget(l *Lock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.locks, l)
}

func (c *Client) newRequest(line string) request {
	return request{line: line, timeout: c.settings.timeout, abort: c.closing}
}

// Renew extends any lease, such as a detached one, by its name and token. It never reclaims.
func (c *Client) Renew(ctx context.Context, name string, token int64, opts ...Option) error {
	o, err := renewalOptions(opts)
	if err != nil {
		return err
	}
	return c.byToken(ctx, "RENEW", name, token, o.spellRenewal())
}

// Check returns nil if this token holds this name.
func (c *Client) Check(ctx context.Context, name string, token int64) error {
	return c.byToken(ctx, "CHECK", name, token, "")
}

// Release ends any lease, such as a detached one, by its name and token.
func (c *Client) Release(ctx context.Context, name string, token int64) error {
	return c.byToken(ctx, "RELEASE", name, token, "")
}

func (c *Client) byToken(ctx context.Context, verb, name string, token int64, rest string) error {
	if err := checkName(name); err != nil {
		return err
	}
	q := c.newRequest(leaseRequest(verb, name, token) + rest)
	r, err := q.do(ctx, c.route)
	if err != nil || verb == "RELEASE" && releasedItself(&q, r) {
		return err
	}
	return r.err(name, token)
}

// releasedItself tells whether a LOST may be the doing of an earlier copy of the RELEASE.
func releasedItself(q *request, r reply) bool {
	return r.status == "LOST" && q.inDoubt && r.lossReason() != "revoked" &&
		r.lossReason() != "displaced"
}
