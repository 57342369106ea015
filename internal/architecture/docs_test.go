package architecture

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, elem ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEveryPublicPackageHasACommentAndARunnableExample(t *testing.T) {
	for _, p := range packages(t) {
		runnable := regexp.MustCompile(`(?s)\nfunc Example.*// Output:`)
		if strings.HasSuffix(p.Name, "test") {
			// A suite needs a *testing.T, which an Example does not have.
			runnable = regexp.MustCompile(`\nfunc Example`)
		}
		if p.Name == "main" || strings.Contains("/"+p.path()+"/", "/internal/") || strings.HasPrefix(p.path(), "clients/") {
			continue
		}
		if !strings.HasPrefix(p.Doc, "Package "+p.Name) {
			t.Errorf("%s has no package comment", p.path())
		}
		tests := slices.Concat(p.TestGoFiles, p.XTestGoFiles)
		if !slices.ContainsFunc(tests, func(name string) bool { return runnable.MatchString(read(t, p.Dir, name)) }) {
			t.Errorf("%s has no Example with an Output", p.path())
		}
	}
}

var (
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	code      = regexp.MustCompile("(?s)```.*?```")
	notInSlug = regexp.MustCompile(`[^a-z0-9 _-]`)
)

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	err := filepath.WalkDir(root, func(page string, _ fs.DirEntry, err error) error {
		if filepath.Base(page) == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !slices.Contains(anchors(read(t, target)), m[2]) {
				t.Errorf("%s: %s leads nowhere", page, m[0][1:])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func anchors(page string) (slugs []string) {
	for _, m := range heading.FindAllStringSubmatch(page, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return slugs
}

func TestTheReadmeShowsTheGameLoopsAsTheyAreCompiled(t *testing.T) {
	_, snippet, _ := strings.Cut(read(t, root, "README.md"), "```go\n")
	// The first snippet is the drop-in's two lines.
	_, snippet, _ = strings.Cut(snippet, "```go\n")
	snippet, _, found := strings.Cut(snippet, "```")
	if !found || !strings.Contains(read(t, root, "examples", "wrap", "main.go"), snippet) {
		t.Errorf("examples/wrap/main.go does not contain\n%s", snippet)
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := read(t, root, "README.md")
	err := fs.WalkDir(os.DirFS(root), "docs", func(page string, _ fs.DirEntry, err error) error {
		if filepath.Ext(page) == ".md" && !strings.Contains(readme, "]("+page+")") {
			t.Errorf("the README has no link to %s", page)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
