package picket

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	probeInterval = 100 * time.Millisecond
	idleProbe     = time.Second // while all calls wait, silence is normal
	maxReplySize  = 64 << 20
)

// A conn is one connection, shared through tags. It never retries: when it breaks, each call on it
// gets an empty reply.
//
// Callers only add to a buffer, so a network that hangs blocks none of them, and the requests that
// gather meanwhile leave in one write. Silence is counted in ticks of a timer and not by the clock,
// so that a pause of this process is not blamed on the daemon.
type conn struct {
	server string
	socket net.Conn
	flush  chan struct{}
	broken chan struct{}

	mu       sync.Mutex
	err      error // why it broke
	output   []byte
	lastTag  uint64
	calls    map[uint64]*call
	heardAt  time.Time
	quiet    time.Duration // since then, while calls were under way
	pingedAt time.Duration // the value of quiet when PING was sent, or zero
	asked    bool          // something was sent since heardAt
	probing  bool
	slack    time.Duration // what a slow network adds to the silence that calls put up with
}

// A call is one copy of a request, on one connection.
type call struct {
	conn    *conn
	tag     uint64
	sentAt  time.Time
	waits   bool          // the daemon may take its time
	silence time.Duration // for how long it puts up with an unanswered PING; zero is for ever
	reply   chan reply
}

var errSilent = errors.New("no answer in time")

// dial connects and signs in. Calls must not be sent earlier: they would be served as anonymous.
func dial(ctx context.Context, s *settings, server string) (*conn, error) {
	var socket net.Conn
	var err error
	if path := strings.TrimPrefix(server, "unix:"); path != server {
		socket, err = new(net.Dialer).DialContext(ctx, "unix", path)
	} else if s.tls != nil {
		socket, err = (&tls.Dialer{Config: s.tls}).DialContext(ctx, "tcp", server)
	} else {
		socket, err = new(net.Dialer).DialContext(ctx, "tcp", server)
	}
	if err != nil {
		return nil, connectionError(server, err)
	}
	c := &conn{
		server: server, socket: socket, calls: map[uint64]*call{},
		flush: make(chan struct{}, 1), broken: make(chan struct{}),
	}
	go c.read()
	go c.write()
	if s.login == "" {
		return c, nil
	}
	r, err := c.ask(ctx, s.login)
	if err == nil {
		err = r.err("", 0)
	}
	if err != nil {
		c.close(err)
		return nil, err
	}
	return c, nil
}

// connectionError tells a refused certificate, ours or the daemon's, from what may pass.
func connectionError(server string, err error) error {
	var op *net.OpError
	if errors.As(err, &x509.UnknownAuthorityError{}) || errors.As(err, &x509.HostnameError{}) ||
		errors.As(err, &x509.CertificateInvalidError{}) || errors.As(err, &tls.RecordHeaderError{}) ||
		errors.As(err, &op) && op.Op == "remote error" {
		return errorf(ErrDenied, "%s: %v", server, err)
	}
	return errorf(ErrUnavailable, "%s: %v", server, err)
}

// ask is for the requests that open a connection.
func (c *conn) ask(ctx context.Context, line string) (reply, error) {
	k := c.send(line, false, 0)
	select {
	case r := <-k.reply:
		c.mu.Lock()
		defer c.mu.Unlock()
		if r.status == "" {
			return r, c.err
		}
		c.slack = 2 * time.Since(k.sentAt)
		return r, nil
	case <-ctx.Done():
		return reply{}, connectionError(c.server, errSilent)
	}
}

func (c *conn) send(line string, waits bool, silence time.Duration) *call {
	k := &call{conn: c, sentAt: time.Now(), waits: waits, silence: silence, reply: make(chan reply, 1)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		k.reply <- reply{}
		return k
	}
	k.tag = c.enqueue(line)
	c.calls[k.tag] = k
	c.asked = true
	if !c.probing {
		c.probing = true
		time.AfterFunc(probeInterval, c.probe)
	}
	return k
}

// enqueue needs c.mu.
func (c *conn) enqueue(line string) uint64 {
	if len(c.output) == 0 {
		select {
		case c.flush <- struct{}{}:
		default:
		}
	}
	c.lastTag++
	c.output = strconv.AppendUint(append(c.output, '@'), c.lastTag, 10)
	c.output = append(append(append(c.output, ' '), line...), '\n')
	return c.lastTag
}

// cancel ends the call's wait. Its reply still comes, and may be a grant.
func (k *call) cancel() {
	k.conn.mu.Lock()
	defer k.conn.mu.Unlock()
	if k.waits && k.conn.calls[k.tag] != nil {
		k.waits = false
		k.conn.enqueue("CANCEL " + strconv.FormatUint(k.tag, 10))
	}
}

func (c *conn) write() {
	var batch []byte
	for {
		select {
		case <-c.flush:
		case <-c.broken:
			return
		}
		runtime.Gosched() // callers that are ready to run join this write
		c.mu.Lock()
		batch, c.output = c.output, batch[:0]
		c.mu.Unlock()
		// The reader reports a failure: what the daemon last said may explain it.
		if _, err := c.socket.Write(batch); err != nil {
			return
		}
	}
}

func (c *conn) read() {
	lines := bufio.NewScanner(c.socket)
	lines.Buffer(make([]byte, 32<<10), maxReplySize)
	// A line that was cut short is no reply: its token or its TTL could lack digits.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	for lines.Scan() {
		switch tag, r, ok := parseReply(lines.Text()); {
		case !ok:
			c.fail(errors.New("what answers there is not a Picket server"))
			return
		case tag == 0:
			c.fail(errors.New(r.rest))
			return
		default:
			c.deliver(tag, r)
		}
	}
	if err := lines.Err(); err != nil {
		c.fail(err)
	} else {
		c.fail(errors.New("the connection was closed"))
	}
}

func (c *conn) deliver(tag uint64, r reply) {
	c.mu.Lock()
	k := c.calls[tag]
	delete(c.calls, tag)
	c.heardAt, c.quiet, c.pingedAt, c.asked = time.Now(), 0, 0, false
	c.mu.Unlock()
	if k != nil {
		k.reply <- r
	}
}

func (c *conn) probe() {
	if c.tick() {
		c.fail(errSilent)
	}
}

// tick sends PING to a daemon that is quiet, and returns true if it stays so.
func (c *conn) tick() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.probing = len(c.calls) > 0; !c.probing {
		return false
	}
	time.AfterFunc(probeInterval, c.probe)
	c.quiet += probeInterval
	var limit time.Duration
	due := c.asked || c.quiet >= idleProbe
	for _, k := range c.calls {
		due = due || !k.waits && c.quiet > probeInterval
		if k.silence != 0 && (limit == 0 || k.silence < limit) {
			limit = k.silence
		}
	}
	if c.pingedAt == 0 && due && limit != 0 {
		c.pingedAt = c.quiet
		c.enqueue("PING")
	}
	return c.pingedAt != 0 && limit != 0 && c.quiet-c.pingedAt >= limit+c.slack
}

func (c *conn) heardSince(t time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heardAt.After(t)
}

// failure returns nil while the connection works.
func (c *conn) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *conn) fail(cause error) { c.close(connectionError(c.server, cause)) }

func (c *conn) close(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	c.err = err
	close(c.broken)
	for _, k := range c.calls {
		k.reply <- reply{}
	}
	c.calls = nil
	go c.socket.Close() // closing TLS writes, and so can block
}
