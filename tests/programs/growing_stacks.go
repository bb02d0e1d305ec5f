// Calls that Go begins again, after growing a stack or preempting a goroutine. Each line of input starts a
// round, which prints how often each function was called.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
)

const goroutines, depth, repeats = 8, 300, 50

// Go compares the stack pointer with its limit in three ways, by the size of the frame.

//go:noinline
func smallFrame(level int) int {
	if level == 1 {
		return 1
	}
	return smallFrame(level-1) + 1
}

//go:noinline
func mediumFrame(level int) int {
	var frame [40]int
	frame[level%len(frame)] = 1
	if level == 1 {
		return 1
	}
	return mediumFrame(level-1) + frame[level%len(frame)]
}

//go:noinline
func largeFrame(level int) int {
	var frame [600]int
	frame[level%len(frame)] = 1
	if level == 1 {
		return 1
	}
	return largeFrame(level-1) + frame[level%len(frame)]
}

func callsOf(function func(int) int) int {
	var group sync.WaitGroup
	var calls [goroutines]int
	for i := range calls {
		group.Add(1)
		go func(mine *int) {
			defer group.Done()
			for i := 0; i < repeats; i++ {
				*mine += function(depth)
			}
		}(&calls[i])
	}
	runtime.GC()
	group.Wait()
	total := 0
	for _, each := range calls {
		total += each
	}
	return total
}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(callsOf(smallFrame), callsOf(mediumFrame), callsOf(largeFrame))
	}
}
