// A stack grows onto memory where another goroutine ran the same functions for another caller.
//
// build: go build -o $OUT $SRC
// scale: 2000
// expect: main.left;*;main.dive;main.leaf 60*N
// expect: main.right;*;main.dive;main.leaf 120*N

package main

import (
	"fmt"
	"os"
	"strconv"
)

var results = make(chan int)

//go:noinline
func leaf(x int) int { return x % 7 }

//go:noinline
func dive(depth int) int {
	var room [64]int
	if depth == 0 {
		return 0
	}
	room[depth%len(room)] = dive(depth - 1)
	return leaf(depth) + room[3]
}

//go:noinline
func left() { results <- dive(60) }

//go:noinline
func right() { results <- dive(120) }

func main() {
	n, _ := strconv.Atoi(os.Args[1])
	sum := 0
	for i := 0; i < n; i++ {
		go left()
		sum += <-results
		go right()
		sum += <-results
	}
	fmt.Println(sum)
}
