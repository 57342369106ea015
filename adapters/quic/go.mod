module github.com/tickdelta/tickdelta/adapters/quic

go 1.26.2

require (
	github.com/quic-go/quic-go v0.66.0
	github.com/tickdelta/tickdelta v1.1.0
	go.uber.org/goleak v1.3.0
)

require (
	golang.org/x/crypto v0.59.0 // indirect
	golang.org/x/net v0.63.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)
