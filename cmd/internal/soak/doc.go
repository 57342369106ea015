// Package soak has one test: a Room on real KCP sockets, with loss and with
// clients that come and go. It runs for a few seconds, unless told otherwise:
//
//	go test ./cmd/internal/soak -v -timeout 15m -clients 200 -duration 10m
package soak
