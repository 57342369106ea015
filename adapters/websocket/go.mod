module github.com/tickdelta/tickdelta/adapters/websocket

go 1.26.2

require (
	github.com/coder/websocket v1.8.16
	github.com/tickdelta/tickdelta v1.1.0
)

require (
	go.uber.org/goleak v1.3.0 // indirect
	golang.org/x/sys v0.35.0 // indirect
)
