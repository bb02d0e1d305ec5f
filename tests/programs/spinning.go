// A loop without calls waits for another goroutine on the same thread, which runs only if Go preempts the loop.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
)

var released int32

//go:noinline
func spin() (sum uint64) {
	for atomic.LoadInt32(&released) == 0 {
		sum = sum*0x123456789abcdef + 1
	}
	return sum
}

//go:noinline
func deep(n int) int {
	var frame [64]int
	if n > 0 {
		frame[n%64] = deep(n - 1)
	}
	return frame[n%64] + 1
}

func main() {
	runtime.GOMAXPROCS(1)
	input := bufio.NewReader(os.Stdin)
	fmt.Println("ready")
	input.ReadString('\n')
	for i := 0; i < 3; i++ {
		atomic.StoreInt32(&released, 0)
		go func() {
			runtime.GC()
			atomic.StoreInt32(&released, 1)
		}()
		spin()
	}
	fmt.Println(deep(2000))
	fmt.Println("calls main.spin 3")
	fmt.Println("calls main.deep 2001")
	fmt.Println("done")
	input.ReadString('\n')
}
