// Package simulation holds only tests. They run two real Endpoints through a
// match on a bad network, on virtual time, and check the protocol's promises
// after every step. A seed decides everything, so a failure repeats:
//
//	go test ./deltamw/internal/simulation -seed 1234 -v
//	go test ./deltamw/internal/simulation -seeds 10000 -v -timeout 2h
package simulation
