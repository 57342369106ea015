// Package socketcost measures what a whole server spends on each client over real
// sockets, beside a loop that only moves the same datagrams. docs/reference/capacity.md has
// the command.
package socketcost
