package picket

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

const (
	stragglerWait   = 100 * time.Millisecond
	secondLookDelay = time.Second
)

// An identity is what STATS says about where a daemon keeps its locks.
type identity struct {
	Namespace string
	Database  int
	StoreID   json.RawMessage `json:"store_id"` // absent while Redis is out of reach
	Problem   string
}

func identify(ctx context.Context, c *conn) (id identity, err error) {
	r, err := c.ask(ctx, "STATS")
	// If STATS is refused, the calls will find out why for themselves.
	if err == nil && r.status == "OK" && json.Unmarshal([]byte(r.rest), &id) != nil {
		err = errorf(ErrUnavailable, "%s: what answers there is not a Picket server", c.server)
	}
	return id, err
}

func (id identity) place() string {
	return fmt.Sprintf("namespace %s, database %d", id.Namespace, id.Database)
}

// A census finds out whether the listed daemons share one store. If they did not, failing over
// would give a lock two holders. It remembers each daemon's last answer, so that a conflict
// outlasts the silence of one side. One goroutine uses it at a time.
type census struct {
	settings *settings
	wait     time.Duration // for the other daemons, in one look
	known    map[string]identity
	apart    map[[4]string]bool // two servers and their store ids, which differed in two looks
}

// check is given a new connection, its daemon's identity, and how long those took to get.
func (c *census) check(ctx context.Context, current *conn, id identity, took time.Duration) error {
	if len(c.settings.servers) == 1 {
		return nil
	}
	c.wait = took + stragglerWait
	// Daemons learn of a new store one after the other, so one look proves nothing.
	if first := c.look(ctx, current.server, id); len(first) > 0 && c.conflict() == nil {
		if !sleep(ctx, secondLookDelay) {
			return ErrClosed
		}
		asking, cancel := context.WithTimeout(ctx, maxSilence)
		defer cancel()
		id, err := identify(asking, current)
		if err != nil {
			return err
		}
		for pair := range c.look(ctx, current.server, id) {
			c.apart[pair] = c.apart[pair] || first[pair]
		}
	}
	return c.conflict()
}

// look asks the other daemons, and returns the pairs that gave different store ids.
func (c *census) look(ctx context.Context, current string, id identity) map[[4]string]bool {
	ctx, cancel := context.WithTimeout(ctx, c.wait)
	defer cancel()
	servers := c.settings.servers
	answers := make([]chan identity, len(servers))
	for i, server := range servers {
		answers[i] = make(chan identity, 1)
		if server == current {
			answers[i] <- id
		} else {
			go c.visit(ctx, server, answers[i])
		}
	}
	differing, ids := map[[4]string]bool{}, map[string]string{}
	for i, server := range servers {
		answer := <-answers[i]
		if answer.StoreID != nil {
			for other, otherID := range ids {
				if otherID != string(answer.StoreID) {
					differing[[4]string{other, server, otherID, string(answer.StoreID)}] = true
				}
			}
			ids[server] = string(answer.StoreID)
		} else {
			answer.StoreID = c.known[server].StoreID
		}
		if answer.Namespace != "" {
			c.known[server] = answer
		}
	}
	return differing
}

func (c *census) visit(ctx context.Context, server string, answer chan<- identity) {
	var id identity
	if side, err := dial(ctx, c.settings, server); err == nil {
		id, _ = identify(ctx, side)
		side.close(ErrClosed)
	}
	answer <- id
}

func (c *census) conflict() error {
	for i, a := range c.settings.servers {
		for _, b := range c.settings.servers[i+1:] {
			x, y := c.known[a], c.known[b]
			if x.Namespace != "" && y.Namespace != "" && x.place() != y.place() ||
				c.apart[[4]string{a, b, string(x.StoreID), string(y.StoreID)}] {
				return errorf(ErrInvalid, "%s (%s) and %s (%s) belong to different stores, so each "+
					"could grant the same lock: list only daemons that share one Redis database "+
					"and namespace", a, x.place(), b, y.place())
			}
		}
	}
	return nil
}
