// Package resume has only tests: those that break the links under package
// session, on the real adapters and on virtual time.
package resume
