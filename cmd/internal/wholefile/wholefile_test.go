package wholefile_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tickdelta/tickdelta/cmd/internal/wholefile"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

func TestAFailureOrACheckLeavesTheFolderAsItWas(t *testing.T) {
	path := testkit.File(t, "out", "old")
	failure := errors.New("no more")
	err := wholefile.WriteFrom(path, func(w io.Writer) error {
		testkit.Must(io.WriteString(w, "half"))
		return failure
	})
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	testkit.NoError(t, wholefile.CheckWritable(path))
	content := testkit.Must(os.ReadFile(path))
	entries := testkit.Must(os.ReadDir(filepath.Dir(path)))
	if string(content) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, and its folder %v", content, entries)
	}
}

func TestOnlyWriteWithModeChangesPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permissions")
	}
	path := testkit.File(t, "out", "old")
	for _, mode := range []fs.FileMode{0o666, 0o600} {
		testkit.NoError(t, wholefile.WriteWithMode(path, []byte("first"), mode))
		testkit.NoError(t, wholefile.Write(t.Context(), path, []byte("second")))
		if got := testkit.Must(os.Stat(path)).Mode().Perm(); got != mode {
			t.Errorf("the mode is %v, want %v", got, mode)
		}
	}
}
