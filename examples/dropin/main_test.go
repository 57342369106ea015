package main

func Example() {
	main()
	// Output: tick 1: door=open
}
