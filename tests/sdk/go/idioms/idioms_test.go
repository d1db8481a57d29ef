// What only the Go library has. ../library.c runs this, with a daemon in PICKET_SERVER.
package idioms

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"picket"
)

var background = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T) *picket.Client {
	client := must(picket.New(picket.Config{Timeout: 30 * time.Second}))
	t.Cleanup(func() { client.Close() })
	return client
}

func expect(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for began := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatal("waited in vain until", what)
		}
	}
}

func isFree(client *picket.Client, name string) bool {
	status := must(client.Status(background, name))
	return status.HolderCount+status.WaiterCount == 0
}

func TestDoCancelsItsWorkOnLossAndReportsBothErrors(t *testing.T) {
	client := connect(t)
	err := client.Do(background, t.Name(), func(ctx context.Context, lock *picket.Lock) error {
		derived, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		expect(t, client.Release(background, lock.Name(), lock.Token()), nil)
		<-derived.Done()
		return derived.Err()
	})
	expect(t, err, picket.ErrLost)
	expect(t, err, context.Canceled)
}

func TestDoPassesOnItsCallersCancellationAndStillReleases(t *testing.T) {
	client := connect(t)
	outer, cancel := context.WithCancel(background)
	defer cancel()
	err := client.Do(outer, t.Name(), func(ctx context.Context, lock *picket.Lock) error {
		cancel()
		expect(t, lock.Err(), nil)
		return ctx.Err()
	})
	if err != context.Canceled || !isFree(client, t.Name()) {
		t.Fatal(err)
	}
}

func TestDoReleasesAfterAPanic(t *testing.T) {
	client := connect(t)
	defer func() {
		if recover() != "boom" || !isFree(client, t.Name()) {
			t.Fatal("the panic was swallowed, or the lock is still held")
		}
	}()
	_ = client.Do(background, t.Name(), func(context.Context, *picket.Lock) error { panic("boom") })
}

func TestALocksContextKeepsValuesAndOutlivesTheWait(t *testing.T) {
	type key struct{}
	waiting, cancel := context.WithCancel(context.WithValue(background, key{}, 7))
	lock := must(connect(t).Lock(waiting, t.Name()))
	cancel()
	expect(t, lock.Context().Err(), nil)
	if lock.Context().Value(key{}) != 7 {
		t.Fatal("the value is gone")
	}
	expect(t, lock.Unlock(), nil)
	expect(t, lock.Unlock(), nil)
	expect(t, lock.Context().Err(), context.Canceled)
}

func TestAContextIsCancelledFromTheDeadlineOnWithoutWaitingForATimer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	lock := must(connect(t).Lock(background, t.Name(), picket.TTL(time.Second), picket.Fixed()))
	ctx, deadline := lock.Context(), lock.SafeUntil()
	time.Sleep(time.Until(deadline) - 3*time.Millisecond)
	for time.Now().Before(deadline) {
		continue // and so keep the only processor from the timers
	}
	expect(t, ctx.Err(), context.Canceled)
}

func TestImpatientGoroutinesExcludeEachOtherAndLeaveNoLockBehind(t *testing.T) {
	client := connect(t)
	var all sync.WaitGroup
	var mu sync.Mutex
	var holder, newest int64
	swap := func(from, to int64) {
		mu.Lock()
		defer mu.Unlock()
		if holder != from || to != 0 && to <= newest {
			t.Errorf("%d found the holder %d, after %d", from+to, holder, newest)
		}
		holder, newest = to, from+to
	}
	for i := 0; i < 200; i++ {
		all.Add(1)
		go func(patience time.Duration) {
			defer all.Done()
			ctx, cancel := context.WithTimeout(background, patience)
			defer cancel()
			lock, err := client.Lock(ctx, t.Name(), picket.TTL(time.Minute))
			if err == nil {
				swap(0, lock.Token())
				runtime.Gosched()
				swap(lock.Token(), 0)
				err = lock.Unlock()
			}
			if err != nil && err != context.DeadlineExceeded {
				t.Error(err)
			}
		}(time.Duration(i) * 200 * time.Microsecond)
	}
	all.Wait()
	await(t, "the lock is free", func() bool { return isFree(client, t.Name()) })
}

func TestHoldingNamesALockThatTheContextDoesNot(t *testing.T) {
	client := connect(t)
	lock := must(client.Lock(background, t.Name()))
	_, err := client.Lock(background, t.Name(), picket.Holding(lock), picket.Wait(20*time.Second))
	expect(t, err, picket.ErrDeadlock)
	expect(t, err, picket.ErrBusy)
}

func TestADetachedLeaseIsReachedByItsToken(t *testing.T) {
	client, other := connect(t), connect(t)
	lock := must(client.Lock(background, t.Name(), picket.Pin(time.Hour)))
	expect(t, lock.Detach(), nil)
	expect(t, other.Renew(background, t.Name(), lock.Token(), picket.Owner(`a "b" \`)), nil)
	if holders := must(other.Status(background, t.Name())).Holders; holders[0].Owner != `a "b" \` {
		t.Fatal(holders)
	}
	expect(t, other.Renew(background, t.Name(), lock.Token(), picket.Shared()), picket.ErrInvalid)
	expect(t, other.Release(background, t.Name(), lock.Token()), nil)
	expect(t, other.Check(background, t.Name(), lock.Token()), picket.ErrLost)
}

func TestADetachedLeaseIsKeptNoLonger(t *testing.T) {
	client := connect(t)
	lock := must(client.Lock(background, t.Name(), picket.TTL(time.Second), picket.Keep(time.Hour)))
	expect(t, lock.Detach(), nil)
	must(client.Lock(background, t.Name(), picket.Wait(15*time.Second)))
}

func TestADurationWithoutItsUnitIsRefused(t *testing.T) {
	client := connect(t)
	for _, option := range []func(time.Duration) picket.Option{
		picket.TTL, picket.Keep, picket.MaxHold, picket.MinHold, picket.Pin,
	} {
		_, err := client.TryLock(background, t.Name(), option(60))
		expect(t, err, picket.ErrInvalid)
	}
	_, err := picket.New(picket.Config{Timeout: 5})
	expect(t, err, picket.ErrInvalid)
}

func TestASecretIsNeverPrinted(t *testing.T) {
	client := must(picket.New(picket.Config{User: "ann", Secret: "hush"}))
	defer client.Close()
	_, err := picket.New(picket.Config{Servers: "redis://:hush,hush@a:1"})
	expect(t, err, picket.ErrInvalid)
	if text := fmt.Sprintf("%v %+v %#v %s", client, client, client, err); strings.Contains(text, "hush") {
		t.Fatal(text)
	}
}

func TestCloseEndsEveryCallAndGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	client := connect(t)
	lock := must(client.Lock(background, t.Name()))
	results := make(chan error)
	go func() {
		_, err := client.Lock(background, t.Name())
		results <- err
	}()
	go func() {
		results <- client.Watch(background, t.Name(), func(picket.Status) error { return nil })
	}()
	await(t, "it waits", func() bool {
		return must(client.Status(background, t.Name())).WaiterCount == 1
	})
	client.Close()
	expect(t, <-results, picket.ErrClosed)
	expect(t, <-results, picket.ErrClosed)
	expect(t, lock.Unlock(), picket.ErrLost)
	await(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= before })
}
