// Command server stands for a game whose state is declared in package main.
package main

import (
	"fmt"

	"github.com/tickdelta/tickdelta/cmd/tickdelta/testdata/server/internal/state"
)

type Player = state.Player

type coin struct{ Value uint8 }

type socket struct{ Inbox chan []byte }

// These have the names of packages that the added file uses.
var os, schema = fmt.Println("a package may print")

func init() { panic("the game was started") }

func main() {}
