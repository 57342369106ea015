package typescript

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tickdelta/tickdelta/internal/testenv"
	"github.com/tickdelta/tickdelta/internal/testkit"
)

var buildExample = sync.OnceValue(func() error {
	_, err := execute(root, "go", "build", "-buildvcs=false", "-o", filepath.Join(scratch, "web"), "./examples/web")
	return err
})

// startExample runs examples/web, and returns the URL of its page.
func startExample(t *testing.T) (url string) {
	testkit.NoError(t, buildExample())
	server := exec.Command(filepath.Join(scratch, "web"), "-listen", "127.0.0.1:0")
	server.Dir = scratch
	out := testkit.Must(server.StdoutPipe())
	testkit.NoError(t, server.Start())
	t.Cleanup(func() {
		testkit.NoError(t, server.Process.Kill())
		_ = server.Wait() // It reports the kill.
	})
	testkit.Must(fmt.Fscanf(out, "Open %s", &url))
	return url
}

func TestThePageInChromium(t *testing.T) {
	t.Parallel()
	build(t)
	script(t, "page", testenv.Program(t, "chromium"), startExample(t))
}

const game = `import { connect, webSocket, webTransport } from "tickdelta";
import { canonicalBytes, Tracker } from "./schema.js";

const client = await connect({
  dial: [webTransport("URL"), webSocket("URL".replace("http", "ws"))],
  session: true,
  streams: { 1: { schema: canonicalBytes } },
  onMessage(message, client) {
    if (message.stream !== 1) return;
    let ships = 0;
    new Tracker({ ship: { created: () => ships++ } }).update(message.bytes);
    console.log(ships >= 48 ? "ships" : "too few ships", "over", client.transport);
    client.close();
  },
});
console.log((await client.ended).code);
`

func read(path string) string { return string(testkit.Must(os.ReadFile(filepath.Join(root, path)))) }

// snippet returns the one block of TypeScript on a page.
func snippet(t *testing.T, page string) string {
	blocks := regexp.MustCompile("(?s)```ts\r?\n(.*?)```").FindAllStringSubmatch(read(page), -1)
	if len(blocks) != 1 {
		t.Fatalf("%s has %d blocks of TypeScript, want one", page, len(blocks))
	}
	return blocks[0][1]
}

func TestThePackedPackageInAnotherProject(t *testing.T) {
	t.Parallel()
	build(t)
	project := t.TempDir()
	// The package is built already, and other tests are using it.
	name := strings.TrimSpace(run(t, inPackage("."), "npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", project))
	size := testkit.Must(os.Stat(filepath.Join(project, name))).Size()
	t.Logf("%s has %d bytes", name, size)
	if size > 100_000 {
		t.Error("that is more than 100 KB")
	}

	url := startExample(t)
	for name, content := range map[string]string{
		"package.json": `{"type": "module"}`,
		"game.ts":      strings.ReplaceAll(game, "URL", url+"play"),
		"schema.ts":    read("examples/web/page/schema.ts"),
		"guide.ts":     snippet(t, "docs/guides/typescript.md"),
		"readme.ts":    snippet(t, "clients/typescript/README.md"),
	} {
		testkit.NoError(t, os.WriteFile(filepath.Join(project, name), []byte(content), 0o600))
	}
	run(t, project, "npm", "install", "--offline", "--no-audit", "./"+name)
	run(t, project, "node", inPackage(tsc), "--strict", "--target", "es2022", "--module", "nodenext", "--skipDefaultLibCheck", "game.ts", "guide.ts", "readme.ts")
	if got := run(t, project, "node", "--experimental-websocket", "game.js"); got != "ships over websocket\nclosed\n" {
		t.Errorf("the game printed %q", got)
	}
}
