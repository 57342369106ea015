package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestBothClientsGetEveryLineAndTheNewOneSaves(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	var percent int
	_, err := fmt.Sscanf(out.String(), "old client: 1200 lines\nnew client: 1200 lines, in %d%% of", &percent)
	if err != nil || percent > 50 {
		t.Errorf("%q: %v", &out, err)
	}
}
