package picket

import (
	"context"
	"encoding/json"
)

// Status is who holds a lock.
type Status struct {
	Name        string   `json:"name"`
	Holders     []Holder `json:"holders"` // the oldest 100
	HolderCount int      `json:"holder_count"`
	WaiterCount int      `json:"waiter_count"`
}

// A Holder is one lease on a lock.
type Holder struct {
	Token int64  `json:"token"`
	Owner string `json:"owner"`
	User  string `json:"user"`
	Kind  string `json:"kind"` // exclusive, shared or semaphore
	Slot  int    `json:"slot"`
	// The holder has been told to stop, or has gone while its minimum hold goes on.
	Revoked bool `json:"revoked"`
	Ended   bool `json:"ended"`
}

type versionedStatus struct {
	Status
	Version string `json:"version"`
}

// Status returns who holds a lock now.
func (c *Client) Status(ctx context.Context, name string) (Status, error) {
	s, err := c.report(ctx, name, c.newRequest("STATUS "+quote(name)))
	return s.Status, err
}

// Watch calls notify at once, and again whenever the holders or their labels have changed. It goes
// on through outages until ctx ends, or notify returns an error, and returns that error.
func (c *Client) Watch(ctx context.Context, name string, notify func(Status) error) error {
	q := c.newRequest("WATCH " + quote(name))
	for version := ""; ; {
		s, err := c.report(ctx, name, q)
		if err == nil && s.Version != version {
			err = notify(s.Status)
		}
		if err != nil {
			return err
		}
		version = s.Version
		q = c.newRequest("WATCH " + quote(name) + " version=" + quote(version))
		q.wait, q.reached = forever, true
	}
}

func (c *Client) report(ctx context.Context, name string,
	q request) (s versionedStatus, err error) {
	if err := checkName(name); err != nil {
		return s, err
	}
	r, err := q.do(ctx, c.route)
	if q.pending {
		q.call.cancel()
	}
	if err == nil {
		err = r.err(name, 0)
	}
	if err == nil && json.Unmarshal([]byte(r.rest), &s) != nil {
		err = errorf(ErrUnavailable, "the report on %q is not JSON", name)
	}
	return s, err
}
