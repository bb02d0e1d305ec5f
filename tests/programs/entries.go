// A small Go program, for the tests of reading Go's function table.
package main

//go:noinline
func choose(number int) int {
	switch number {
	case 0, 2:
		return 17
	case 1, 3:
		return number * 5
	}
	return number
}

func main() {
	done := make(chan int)
	go func() { done <- choose(3) }()
	println(<-done)
}
