package main

func Example() {
	main()
	// Output: the client sees door=open
}
