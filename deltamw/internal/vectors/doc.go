// Package vectors reads the golden vectors in conformance, and judges what a client
// made of one. conformance/README.md describes both.
//
// Its tests play the vectors with the Go client, and hold the scripts that wrote them.
//
//	go test ./deltamw/internal/vectors -update
//
// writes those that are missing, and never changes one that exists.
package vectors
