package architecture

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	module = "github.com/tickdelta/tickdelta/"
	root   = "../.."
)

type goPackage struct {
	ImportPath, Name, Dir, Doc string
	Imports, Deps, CgoFiles    []string
	TestImports, XTestImports  []string
	TestGoFiles, XTestGoFiles  []string
}

func (p goPackage) path() string { return strings.TrimPrefix(p.ImportPath, module) }

var listPackages = sync.OnceValues(func() (all []goPackage, err error) {
	list := exec.Command("go", "list", "-json", "work")
	list.Dir = root
	out, err := list.Output()
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		all = append(all, goPackage{})
		err = decoder.Decode(&all[len(all)-1])
	}
	return all, err
})

func packages(t *testing.T) []goPackage {
	t.Helper()
	all, err := listPackages()
	if err != nil || len(all) == 0 {
		t.Fatalf("go list found %d packages: %v", len(all), err)
	}
	return all
}

// matches takes a package's path, or one that ends in /... for all below it too.
func matches(pattern, path string) bool {
	base, below := strings.CutSuffix(pattern, "/...")
	return path == base || below && strings.HasPrefix(path, base+"/")
}

// directions says what of ours each package may import. The first rule that matches counts.
var directions = []struct {
	from string
	to   []string
}{
	{"transport/...", []string{"transport"}},
	{"adapters/internal/browser", []string{"internal/testenv", "internal/testkit"}},
	{"adapters/internal/fixture", []string{"transport", "internal/testkit"}},
	{"adapters/...", []string{"adapters/...", "transport/...", "internal/admit", "internal/enet/wire", "internal/printable", "internal/shortcut", "internal/udpsock"}},
	{"deltamw/internal/rangecoder", nil},
	{"deltamw/internal/layout", nil},
	{"deltamw/internal/schematest", []string{"deltamw/schema"}},
	{"deltamw/internal/vectors/...", []string{"deltamw/...", "transport"}},
	{"deltamw/internal/metering", []string{"deltamw", "transport", "internal/ipcost"}},
	{"deltamw/internal/ring", nil},
	{"deltamw/internal/path", nil},
	{"deltamw/internal/wire", core("codec")},
	{"deltamw/internal/report", core("wire")},
	{"deltamw/internal/store", core("codec wire")},
	{"deltamw/internal/terms", core("codec wire report")},
	{"deltamw/internal/env", core("transport path report store terms")},
	{"deltamw/internal/env/envtest", append(core("codec transport path wire report store terms env"), "internal/testkit")},
	{"deltamw/internal/parts", core("ring path wire report store env")},
	{"deltamw/internal/blocks", core("codec store terms env")},
	{"deltamw/internal/session", core("transport path wire report terms env parts")},
	{"deltamw/internal/send", core("codec transport ring path wire report store terms env parts blocks session")},
	{"deltamw/internal/recv", core("codec transport ring path wire report store terms env parts blocks session")},
	{"deltamw/internal/...", nil},
	{"deltamw/schema/...", []string{"deltamw/schema", "deltamw/internal/layout", "internal/textfile"}},
	{"deltamw/codec", nil},
	{"deltamw/codec/codectest", []string{"deltamw/codec", "internal/testenv"}},
	{"deltamw/codec/learned/...", []string{"deltamw/codec", "deltamw/codec/internal/blockcheck", "deltamw/codec/learned/internal/...", "deltamw/internal/rangecoder"}},
	{"deltamw/codec/protobuf", []string{"deltamw/codec", "deltamw/codec/internal/blockcheck", "deltamw/codec/learned", "deltamw/internal/rangecoder"}},
	{"deltamw/codec/...", []string{"deltamw/codec", "deltamw/schema", "deltamw/internal/layout", "deltamw/internal/rangecoder"}},
	{"deltamw", append(core("codec transport path wire report store terms env session send recv"), "deltamw/codec/learned", "internal/fanout", "internal/shortcut")},
	{"deltamw/budget", []string{"deltamw", "deltamw/schema", "deltamw/internal/layout"}},
	{"deltamw/metrics", []string{"deltamw", "deltamw/traffic"}},
	{"deltamw/traffic", []string{"deltamw", "deltamw/internal/metering", "transport", "internal/ipcost"}},
	{"deltamw/netconn", []string{"deltamw", "deltamw/codec", "deltamw/traffic", "deltamw/internal/metering", "transport", "internal/burst", "internal/streamwire"}},
	{"deltamw/playout", []string{"deltamw/schema"}},
	{"deltamw/runner", []string{"deltamw", "deltamw/traffic", "deltamw/internal/metering", "transport", "internal/burst"}},
	{"deltamw/session", []string{"deltamw", "deltamw/traffic", "deltamw/internal/metering", "transport"}},
	{"plugins/plugintest", []string{"plugins", "deltamw/...", "internal/trace"}},
	{"plugins/internal/fixture", []string{"plugins/...", "deltamw/...", "transport/...", "internal/testkit"}},
	{"plugins/...", []string{"plugins/...", "internal/fanout", "internal/printable", "internal/textfile", "deltamw/...", "transport"}},
	{"examples/...", []string{"transport/...", "adapters/...", "deltamw/...", "plugins/..."}},
	{"internal/enet/wire", nil},
	{"internal/fanout", nil},
	{"internal/trace", []string{"internal/printable", "internal/textfile"}},
	{"internal/testenv", nil},
	{"internal/testkit", nil},
	{"internal/...", []string{"transport/...", "adapters/...", "deltamw/...", "internal/..."}},
	{"cmd/...", []string{"transport/...", "adapters/...", "deltamw/...", "plugins/...", "internal/...", "cmd/internal/..."}},
}

// core returns the paths of the core's parts that have the given names.
func core(names string) (paths []string) {
	for _, name := range strings.Fields(names) {
		switch name {
		case "transport":
			paths = append(paths, name)
		case "codec":
			paths = append(paths, "deltamw/"+name)
		default:
			paths = append(paths, "deltamw/internal/"+name)
		}
	}
	return paths
}

func mayImport(from, to string) bool {
	if to == "internal/waitgroup" {
		return true
	}
	for _, rule := range directions {
		if matches(rule.from, from) {
			return slices.ContainsFunc(rule.to, func(pattern string) bool { return matches(pattern, to) })
		}
	}
	return false
}

func TestImportsPointOneWay(t *testing.T) {
	for _, p := range packages(t) {
		for _, imported := range p.Imports {
			if path, ours := strings.CutPrefix(imported, module); ours && !mayImport(p.path(), path) {
				t.Errorf("%s imports %s", p.path(), path)
			}
		}
		if len(p.CgoFiles) > 0 {
			t.Errorf("%s uses cgo", p.path())
		}
	}
}

// So it pulls in no KCP, QUIC, gRPC or Prometheus.
func TestTheCoreNeedsOnlyTheStandardLibrary(t *testing.T) {
	all := packages(t)
	core := all[slices.IndexFunc(all, func(p goPackage) bool { return p.path() == "deltamw" })]
	for _, dep := range core.Deps {
		if host, _, _ := strings.Cut(dep, "/"); strings.Contains(host, ".") && !strings.HasPrefix(dep, module) {
			t.Errorf("deltamw pulls in %s", dep)
		}
	}
}

func TestExamplesCanBeCopiedOutWithTheirTests(t *testing.T) {
	for _, p := range packages(t) {
		for _, imported := range slices.Concat(p.Imports, p.TestImports, p.XTestImports) {
			if matches("examples/...", p.path()) && strings.Contains(imported, "/internal/") {
				t.Errorf("%s imports %s", p.path(), imported)
			}
		}
	}
}
