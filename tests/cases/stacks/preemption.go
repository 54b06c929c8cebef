// The runtime preempts a goroutine by making a call appear between two of its instructions.
//
// build: go build -o $OUT $SRC
// scale: 1000000
// expect: main.work;main.step N
// expect: main.work;main.step;main.leaf N

package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
)

//go:noinline
func leaf(value int) int { return value*3 + 1 }

//go:noinline
func step(value int) int { return leaf(value) ^ 5 }

//go:noinline
func work(n int) (sum int) {
	for ; n > 0; n-- {
		sum = step(sum)
	}
	return sum
}

func main() {
	n, _ := strconv.Atoi(os.Args[1])
	if n > 1000 {
		go func() {
			for stats := new(runtime.MemStats); ; runtime.Gosched() {
				runtime.ReadMemStats(stats)
			}
		}()
	}
	fmt.Println(work(n))
}
