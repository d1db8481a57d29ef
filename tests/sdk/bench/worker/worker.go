// Package worker is what the benchmark's Go workers share. See ../bench.py.
package worker

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Serve answers the driver. A cycle takes and releases one lock, for one of the numbered callers.
func Serve(cycle func(caller int, name string) error) {
	var callers, millis int
	var hot bool
	for round := 0; ; round++ {
		if _, err := fmt.Scan(&callers, &hot, &millis); err != nil {
			return
		}
		began := time.Now()
		counts := make([]int, callers)
		var all sync.WaitGroup
		for i := range counts {
			all.Add(1)
			go func(caller int) {
				defer all.Done()
				prefix := fmt.Sprintf("job:%d:%d:", round, caller)
				for ; time.Since(began).Milliseconds() < int64(millis); counts[caller]++ {
					name := "hot"
					if !hot {
						name = prefix + strconv.Itoa(counts[caller])
					}
					if err := cycle(caller, name); err != nil {
						panic(err)
					}
				}
			}(i)
		}
		all.Wait()
		fmt.Println(strings.Trim(fmt.Sprint(counts), "[]"))
	}
}
