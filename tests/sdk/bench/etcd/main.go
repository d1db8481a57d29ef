// The benchmark's worker for etcd's concurrency package.
package main

import (
	"context"
	"os"

	"go.etcd.io/etcd/clientv3"
	"go.etcd.io/etcd/clientv3/concurrency"

	"../worker"
)

func main() {
	client, err := clientv3.New(clientv3.Config{Endpoints: os.Args[1:]})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	// Mutexes of one session do not exclude each other. The sessions are made once, off the clock.
	var sessions [1000]*concurrency.Session
	for i := range sessions {
		if sessions[i], err = concurrency.NewSession(client); err != nil {
			panic(err)
		}
	}
	worker.Serve(func(caller int, name string) error {
		mutex := concurrency.NewMutex(sessions[caller], name)
		if err := mutex.Lock(context.Background()); err != nil {
			return err
		}
		return mutex.Unlock(context.Background())
	})
}
