// A Go program that knows its own counts, while stacks grow and move, the collector runs, and signals come.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"syscall"
)

type node struct {
	value int
	next  *node
}

// Each time that the stack grows, the runtime sends the function back to its entry.
//
//go:noinline
func descend(depth int, parent *node) int {
	here := node{depth, parent}
	if depth == 0 {
		runtime.GC()
		return here.sum()
	}
	return descend(depth-1, &here) + 1
}

//go:noinline
func (list *node) sum() (sum int) {
	for ; list != nil; list = list.next {
		sum += list.value
	}
	return
}

//go:noinline
func hugeFrame(n int) int {
	var room [20000]int
	room[n] = n
	return room[len(room)-1-n] + room[n]
}

//go:noinline
func allocate(next *node) *node {
	return &node{1, next}
}

// With nil, its first instruction faults.
//
//go:noinline
func load(from *int) int {
	return *from
}

//go:noinline
func loadOrRecover(from *int) (result string) {
	defer func() {
		if recover() != nil {
			result = callers()
		}
	}()
	return fmt.Sprint(load(from))
}

func callers() (names string) {
	addresses := make([]uintptr, 32)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(0, addresses)])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		names += fmt.Sprint(frame.Function, ":", frame.Line, " ")
	}
	return
}

//go:noinline
func tiny(n int) int {
	return n + 1
}

func inGoroutines(count int, work func() int) (total int64) {
	var group sync.WaitGroup
	for i := 0; i < count; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			atomic.AddInt64(&total, int64(work()))
		}()
	}
	group.Wait()
	return
}

func growStacks() {
	fmt.Println(inGoroutines(8, func() int { return descend(2999, nil) }))
	fmt.Println(inGoroutines(8, func() int { return hugeFrame(5) }))
	fmt.Println("calls main.descend 24000\ncalls main.(*node).sum 8\ncalls main.hugeFrame 8\ncalls runtime.GC 8")
}

func collect() {
	fmt.Println(inGoroutines(4, func() int {
		var list *node
		for i := 0; i < 100000; i++ {
			list = allocate(list)
		}
		return list.sum()
	}))
	fmt.Println("calls main.allocate 400000\ncalls main.(*node).sum 4")
}

// Only a signal can preempt the loop, and the profiler's signals unwind from wherever they come.
func preempt() {
	var stop int32
	pprof.StartCPUProfile(io.Discard)
	go func() {
		for i := 0; i < 2; i++ {
			runtime.GC()
		}
		atomic.StoreInt32(&stop, 1)
	}()
	calls := inGoroutines(2, func() (n int) {
		for n == 0 || atomic.LoadInt32(&stop) == 0 {
			n = tiny(n)
		}
		return
	})
	pprof.StopCPUProfile()
	fmt.Println("calls runtime.GC 2\ncalls main.tiny", calls)
}

func takeSignals() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	for i := 0; i < 3; i++ {
		syscall.Kill(os.Getpid(), syscall.SIGUSR1)
		fmt.Println(<-signals, loadOrRecover(nil), loadOrRecover(&i))
	}
	signal.Stop(signals)
	fmt.Println("calls main.load 6\ncalls main.loadOrRecover 6")
}

func main() {
	input := bufio.NewReader(os.Stdin)
	for _, checkpoint := range []string{"ready", "done"} {
		fmt.Println(checkpoint)
		input.ReadString('\n')
		growStacks()
		collect()
		preempt()
		takeSignals()
	}
}
