// Supertuxkart is the tickdelta plugin for the state messages of SuperTuxKart 1.4.
// It takes no arguments. Package stkfields has the encoder, for linking it in.
package main

import (
	"github.com/tickdelta/tickdelta/plugins"
	"github.com/tickdelta/tickdelta/plugins/supertuxkart/stkfields"
)

func main() { plugins.Serve(stkfields.New()) }
