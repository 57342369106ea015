package main

func Example() {
	main()
	// Output:
	// server: "typed in the tunnel, 0"
	// server: "typed in the tunnel, 1"
	// server: "typed in the tunnel, 2"
	// server: the player has quit
}
