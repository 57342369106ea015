module github.com/tickdelta/tickdelta

go 1.23.0

require (
	github.com/klauspost/compress v1.18.4
	github.com/pelletier/go-toml/v2 v2.2.4
	go.uber.org/goleak v1.3.0
	golang.org/x/sync v0.16.0
	golang.org/x/sys v0.35.0
	golang.org/x/text v0.28.0
)
