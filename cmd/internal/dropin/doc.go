// Package dropin has only tests: those of package netconn that need libraries
// which the root module must not bring into a game.
package dropin
