package picket

import (
	"errors"
	"fmt"
	"time"
)

// Test for these with errors.Is. Every error of this package is one of them, or a context's.
var (
	// ErrBusy means that others held the lock for the whole wait. See BusyError.
	ErrBusy = errors.New("picket: busy")
	// ErrDeadlock is the kind of ErrBusy whose wait could never have ended.
	ErrDeadlock = errors.New("picket: deadlock")
	// ErrLost means that a lease has ended, or cannot be counted on. See LostError.
	ErrLost = errors.New("picket: lost")
	// ErrUnavailable means that no daemon served in time. The request may have taken effect.
	ErrUnavailable = errors.New("picket: unavailable")
	// ErrDenied means wrong credentials, no permission, or a refused certificate.
	ErrDenied = errors.New("picket: denied")
	// ErrInvalid means a bad name, option, address or file, or daemons of different stores.
	ErrInvalid = errors.New("picket: invalid")
	// ErrConflict means that the lock is held as another kind.
	ErrConflict = errors.New("picket: conflict")
	// ErrLimit means that the request is past one of the daemon's limits.
	ErrLimit = errors.New("picket: limit")
	// ErrClosed means that the client has been closed.
	ErrClosed = errors.New("picket: the client is closed")
)

// BusyError describes what was in the way of a lock.
type BusyError struct {
	Name    string
	Owner   string        // the label of the oldest holder
	TTL     time.Duration // how long that lease is sure to last
	Waiters int
	Cycle   string // for a deadlock, its locks, such as "a -> b -> a"
	Owners  string // and their holders
}

func (e *BusyError) Error() string {
	if e.Cycle != "" {
		return fmt.Sprintf("picket: waiting for %q would deadlock: %s", e.Name, e.Cycle)
	}
	return fmt.Sprintf("picket: %q is busy: held by %q, with %d waiting", e.Name, e.Owner, e.Waiters)
}

// Is matches ErrBusy, and ErrDeadlock if there is a cycle.
func (e *BusyError) Is(target error) bool {
	return target == ErrBusy || target == ErrDeadlock && e.Cycle != ""
}

// LostError says why a lease cannot be counted on.
type LostError struct {
	Name  string
	Token int64
	// Reason is the daemon's: expired, released, revoked, max_hold, displaced or unknown.
	// Or it is the client's: deadline, if no renewal was confirmed in time; closed; or detached.
	Reason string
	Err    error // from Do, what the work returned
}

func (e *LostError) Error() string {
	text := fmt.Sprintf("picket: the lock %q was lost: %s", e.Name, e.Reason)
	if e.Err != nil {
		text += " (the work ended with: " + e.Err.Error() + ")"
	}
	return text
}

func (e *LostError) Unwrap() error { return e.Err }

// Is matches ErrLost.
func (e *LostError) Is(target error) bool { return target == ErrLost }

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))
}
