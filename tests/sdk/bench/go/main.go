// The benchmark's worker for the Go library.
package main

import (
	"context"
	"os"
	"time"

	"picket"

	"../worker"
)

func main() {
	client, err := picket.New(picket.Config{Servers: os.Args[1]})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	worker.Serve(func(_ int, name string) error {
		lock, err := client.Lock(context.Background(), name, picket.TTL(30*time.Second))
		if err != nil {
			return err
		}
		return lock.Unlock()
	})
}
