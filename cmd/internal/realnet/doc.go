// Package realnet tests every adapter on the networks that players have: narrow
// paths, names with several addresses, and servers with several. Each test builds
// its network in a Linux namespace of its own.
package realnet
