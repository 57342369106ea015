// Package pluginv1 is version 1 of the protocol in plugins/encoder.proto.
package pluginv1

// This needs protoc 3.21 or later, and keeps the generators in .bin meanwhile.
//go:generate sh -c "GOBIN=$PWD/.bin go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12"
//go:generate sh -c "GOBIN=$PWD/.bin go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2"
//go:generate protoc -I ../.. --plugin=.bin/protoc-gen-go --plugin=.bin/protoc-gen-go-grpc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. encoder.proto
//go:generate rm -r .bin

// Version is the second part of the line with which a plugin announces itself.
const Version = 1

// A host sets this variable, so that a plugin can tell it from a person.
const (
	CookieName  = "TICKDELTA_PLUGIN"
	CookieValue = "field-encoder"
)
