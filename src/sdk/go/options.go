package picket

import (
	"strconv"
	"time"
)

// An Option describes a lock. Renew takes TTL, Owner and Pin.
type Option func(*options)

type options struct {
	ttl, wait, keep, maxHold, minHold, pin time.Duration

	owner   string
	and     []string
	shared  bool
	limit   int
	fixed   bool
	holding []*Lock

	hasPin, hasLimit bool
}

// TTL is how long the lock outlasts a holder that dies. The default is the daemon's.
func TTL(d time.Duration) Option { return func(o *options) { o.ttl = d } }

// Wait ends the wait with a BusyError after this long.
func Wait(d time.Duration) Option { return func(o *options) { o.wait = d } }

// Owner labels the lock for people, and for those who watch it.
func Owner(label string) Option { return func(o *options) { o.owner = label } }

// And takes further names, all or nothing, under the one token.
func And(names ...string) Option { return func(o *options) { o.and = append(o.and, names...) } }

// Shared makes it a read lock.
func Shared() Option { return func(o *options) { o.shared = true } }

// Limit makes it a semaphore with n slots.
func Limit(n int) Option { return func(o *options) { o.limit, o.hasLimit = n, true } }

// Fixed turns the watchdog off, so that only Renew extends the lease.
func Fixed() Option { return func(o *options) { o.fixed = true } }

// Keep has the daemon keep others out for this long after each renewal, while the connection lives.
func Keep(d time.Duration) Option { return func(o *options) { o.keep = d } }

// MaxHold ends the lease this long after the grant, however it is renewed.
func MaxHold(d time.Duration) Option { return func(o *options) { o.maxHold = d } }

// MinHold keeps others out until this long after the grant, even if the lock is released.
func MinHold(d time.Duration) Option { return func(o *options) { o.minHold = d } }

// Pin makes the lease last this long without renewal, as after Detach. In Renew, zero unpins.
func Pin(d time.Duration) Option { return func(o *options) { o.pin, o.hasPin = d, true } }

// Holding names locks that will not be released during the wait, so that a deadlock is found.
// Those that the context descends from need no mention.
func Holding(locks ...*Lock) Option {
	return func(o *options) { o.holding = append(o.holding, locks...) }
}

func (o *options) apply(list []Option) error {
	for _, option := range list {
		option(o)
	}
	switch {
	case o.ttl < 0 || o.wait < 0 || o.keep < 0 || o.maxHold < 0 || o.minHold < 0 || o.pin < 0:
		return errorf(ErrInvalid, "a duration is negative")
	case o.hasLimit && o.limit < 1:
		return errorf(ErrInvalid, "a semaphore's limit must be at least 1")
	case len(o.and) >= maxNames:
		return errorf(ErrInvalid, "a lock can have at most %d names", maxNames)
	case o.wait > longestWait:
		o.wait = forever
	}
	// Not the wait, which may be what little remains until a deadline.
	for _, d := range [...]time.Duration{o.ttl, o.keep, o.maxHold, o.minHold, o.pin} {
		if err := checkUnit(d); err != nil {
			return err
		}
	}
	for _, name := range o.and {
		if err := checkName(name); err != nil {
			return err
		}
	}
	if o.owner == "" {
		return nil
	}
	return checkText("the owner", o.owner, maxOwnerSize)
}

// checkUnit catches a bare number, such as TTL(10), which Go takes for nanoseconds.
func checkUnit(d time.Duration) error {
	if d > 0 && d < time.Millisecond {
		return errorf(ErrInvalid, "%v is less than a millisecond: give a unit, as in %d*time.Second",
			d, int64(d))
	}
	return nil
}

// spell gives what ACQUIRE and RECLAIM have in common.
func (o *options) spell() string {
	line := " owner=" + quote(o.owner) + durationOption("ttl", o.ttl) +
		durationOption("keep", o.keep) + durationOption("max_hold", o.maxHold) +
		durationOption("min_hold", o.minHold) + durationOption("pin", o.pin)
	if o.shared {
		line += " shared=yes"
	}
	if o.hasLimit {
		line += " limit=" + strconv.Itoa(o.limit)
	}
	for _, name := range o.and {
		line += " and=" + quote(name)
	}
	return line
}

func renewalOptions(list []Option) (o options, err error) {
	if err = o.apply(list); err == nil && (o.wait|o.keep|o.maxHold|o.minHold != 0 ||
		o.and != nil || o.holding != nil || o.shared || o.hasLimit || o.fixed) {
		err = errorf(ErrInvalid, "a renewal takes only TTL, Owner and Pin")
	}
	return o, err
}

func (o *options) spellRenewal() string {
	line := durationOption("ttl", o.ttl) + durationOption("keep", o.keep) +
		durationOption("pin", o.pin)
	if o.hasPin && o.pin == 0 {
		line += " pin=0"
	}
	if o.owner != "" {
		line += " owner=" + quote(o.owner)
	}
	return line
}
