// Calls with known arguments, on a stack that has to grow.
package main

//go:noinline
func take(a, b, c, d, e, f int) int {
	var room [64]int
	room[a%64] = b + c + d + e + f
	if a > 0 {
		return take(a-1, b, c, d, e, f) + room[a%64]
	}
	return room[0]
}

func main() {
	println(take(200, -1, 2, 30, 400, 5000))
}
