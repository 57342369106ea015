package dropin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

const gameModule = `module game

go 1.23.0

require (
	github.com/tickdelta/tickdelta v1.1.0
	github.com/xtaci/kcp-go/v5 v5.6.18
)

replace github.com/tickdelta/tickdelta => %q
`

func TestItWorksOverThePresentKCPGo(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	if out, err := exec.Command("go", "run", "./testdata/game.go").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestItWorksOverAnOldKCPGo(t *testing.T) {
	testenv.NothingToRace(t)
	t.Parallel()
	folder := filepath.Dir(testkit.File(t, "go.mod", fmt.Sprintf(gameModule, testkit.Must(filepath.Abs("../../..")))))
	testkit.NoError(t, os.CopyFS(folder, os.DirFS("testdata")))
	inGame := func(args ...string) ([]byte, error) {
		command := exec.Command("go", args...)
		command.Dir = folder
		command.Env = append(os.Environ(), "GOWORK=off", "GOFLAGS=-mod=mod")
		return command.CombinedOutput()
	}
	if out, err := inGame("list", "-deps", "."); err != nil {
		testenv.Missing(t, fmt.Sprintf("kcp-go v5.6.18 cannot be downloaded: %s", out))
	}
	if out, err := inGame("run", "."); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
