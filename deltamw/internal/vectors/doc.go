// Package vectors has no code but tests. They write the golden vectors in
// testdata, which every client runs, and check that the stored ones still decode.
//
//	go test ./deltamw/internal/vectors -update
//
// writes them anew. testdata/README.md describes their format.
package vectors
