// The Go library's adapter for the conformance suite. See ../../README.md.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"picket"
)

var (
	decoder = strings.NewReplacer("~", " ", "^", "\n")
	encoder = strings.NewReplacer(" ", "~", "\n", "^")

	client  *picket.Client
	locks   sync.Map
	cancels sync.Map
)

type command struct {
	id, verb, subject string
	pairs             [][2]string
}

func parse(line string) command {
	words := strings.Split(line, " ")
	c := command{id: words[0], verb: words[1]}
	rest := words[2:]
	if c.verb != "open" && len(rest) > 0 {
		c.subject, rest = decoder.Replace(rest[0]), rest[1:]
	}
	for _, word := range rest {
		key, value, _ := strings.Cut(decoder.Replace(word), "=")
		c.pairs = append(c.pairs, [2]string{key, value})
	}
	return c
}

func (c command) get(key string) string {
	for _, pair := range c.pairs {
		if pair[0] == key {
			return pair[1]
		}
	}
	return ""
}

func (c command) answer(words ...string) {
	for i := range words {
		words[i] = encoder.Replace(words[i])
	}
	fmt.Println(c.id, strings.Join(words, " "))
}

func (c command) report(err error) {
	var busy *picket.BusyError
	var lost *picket.LostError
	switch {
	case err == nil:
		c.answer("ok")
	case errors.As(err, &lost):
		c.answer("lost", "reason="+lost.Reason)
	case errors.As(err, &busy) && errors.Is(err, picket.ErrDeadlock):
		c.answer("deadlock", "cycle="+busy.Cycle)
	case busy != nil:
		c.answer("busy", "owner="+busy.Owner, "waiters="+strconv.Itoa(busy.Waiters))
	default:
		for kind, word := range map[error]string{
			context.Canceled: "cancelled", picket.ErrClosed: "cancelled",
			picket.ErrUnavailable: "unavailable", picket.ErrDenied: "denied",
			picket.ErrInvalid: "invalid", picket.ErrConflict: "conflict", picket.ErrLimit: "limit",
		} {
			if errors.Is(err, kind) {
				c.answer(word, "message="+err.Error())
				return
			}
		}
		panic(err)
	}
}

func millis(text string) time.Duration {
	n, _ := strconv.Atoi(text)
	return time.Duration(n) * time.Millisecond
}

func (c command) options() (opts []picket.Option) {
	durations := map[string]func(time.Duration) picket.Option{
		"ttl_ms": picket.TTL, "wait_ms": picket.Wait, "keep_ms": picket.Keep,
		"max_hold_ms": picket.MaxHold, "min_hold_ms": picket.MinHold, "pin_ms": picket.Pin,
	}
	for _, pair := range c.pairs {
		switch key, value := pair[0], pair[1]; {
		case durations[key] != nil && value != "forever":
			opts = append(opts, durations[key](millis(value)))
		case key == "owner":
			opts = append(opts, picket.Owner(value))
		case key == "and":
			opts = append(opts, picket.And(value))
		case key == "shared":
			opts = append(opts, picket.Shared())
		case key == "watchdog":
			opts = append(opts, picket.Fixed())
		case key == "limit":
			n, _ := strconv.Atoi(value)
			opts = append(opts, picket.Limit(n))
		}
	}
	return opts
}

func lock(id string) *picket.Lock {
	l, _ := locks.Load(id)
	return l.(*picket.Lock)
}

func (c command) open() (err error) {
	config := picket.Config{
		Servers: c.get("servers"), Timeout: millis(c.get("timeout_ms")),
		User: c.get("user"), Secret: c.get("secret"), SecretFile: c.get("secret_file"),
		CAFile: c.get("ca_file"), CertFile: c.get("cert_file"), KeyFile: c.get("key_file"),
	}
	if c.get("tls") != "" {
		config.TLS = &tls.Config{}
	}
	client, err = picket.New(config)
	return err
}

func (c command) acquire(ctx context.Context, client *picket.Client) {
	take := client.TryLock
	if c.get("wait_ms") == "forever" {
		take = client.Lock
	}
	l, err := take(ctx, c.subject, c.options()...)
	if err != nil {
		c.report(err)
		return
	}
	locks.Store(c.id, l)
	words := []string{"ok", fmt.Sprint("token=", l.Token())}
	if c.get("limit") != "" {
		words = append(words, fmt.Sprint("slot=", l.Slot()))
	}
	c.answer(words...)
}

func (c command) showOwners(status picket.Status) error {
	var owners []string
	for _, holder := range status.Holders {
		owners = append(owners, holder.Owner)
	}
	c.answer("ok", "owners="+strings.Join(owners, ","))
	return nil
}

func (c command) run(ctx context.Context, client *picket.Client) {
	switch c.verb {
	case "acquire":
		c.acquire(ctx, client)
	case "held":
		c.report(lock(c.subject).Err())
	case "await":
		<-lock(c.subject).Context().Done()
		c.report(lock(c.subject).Err())
	case "renew":
		c.report(lock(c.subject).Renew(ctx, c.options()...))
	case "release":
		c.report(lock(c.subject).Unlock())
	case "detach":
		c.report(lock(c.subject).Detach())
	case "watch":
		c.report(client.Watch(ctx, c.subject, c.showOwners))
	case "cancel":
		cancel, _ := cancels.Load(c.subject)
		cancel.(context.CancelFunc)()
		c.report(nil)
	case "close":
		c.report(client.Close())
	default:
		panic("unknown verb " + c.verb)
	}
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		c := parse(lines.Text())
		if c.verb == "open" {
			c.report(c.open())
			continue
		}
		parent := context.Background()
		if outer := c.get("inside"); outer != "" {
			parent = lock(outer).Context()
		}
		ctx, cancel := context.WithCancel(parent)
		cancels.Store(c.id, cancel)
		go c.run(ctx, client)
	}
	if client != nil {
		client.Close()
	}
}
