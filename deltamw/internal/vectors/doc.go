// Package vectors has no code but tests. They write the golden vectors in
// conformance, which every client runs, and check that the stored ones still decode.
//
//	go test ./deltamw/internal/vectors -update
//
// writes them anew. conformance/README.md describes their format.
package vectors
