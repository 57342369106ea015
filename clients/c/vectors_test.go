package c_test

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// playerVariable makes the test binary a player for the judge. It has the words of the driver's command, a line each.
const playerVariable = "TICKDELTA_C_DRIVER"

var codecBits = map[string]int{"learned": 1, "protobuf": 2, "fields": 4, "fields2": 4, "mask": 8, "vcdiff": 16, "raw": 32}

// player turns a vector into the driver's commands, and its results into a transcript.
type player struct {
	*driver
	folder     string
	version2   bool
	redundant  string
	entities   *schema.Schema
	transcript []string
}

func playForJudge(command []string, path string) {
	d := startDriver(command, log.Fatal)
	fmt.Println(strings.Join(play(d, path), "\n"))
	d.stop()
}

func vectorLines(path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		panic(err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
}

func play(d *driver, path string) (transcript []string) {
	p := player{driver: d, folder: filepath.Dir(path)}
	p.do("codecs", -1, codecBits["learned"])
	for _, line := range vectorLines(path) {
		if !strings.ContainsRune("#?\t", rune(line[0])) {
			p.carryOut(line)
		}
	}
	return p.transcript
}

func (p *player) load(file string) *schema.Schema {
	s, err := schema.Load(filepath.Join(p.folder, file))
	if err != nil {
		p.fatal(err)
	}
	return s
}

func (p *player) carryOut(line string) {
	words := strings.Fields(line)
	switch words[0] {
	case "needs":
	case "version":
		p.version2 = true
	case "redundant":
		p.redundant = words[1]
	case "ids", "limits":
		p.do(line)
	case "codec":
		var canonical []byte
		if len(words) > 3 {
			canonical = p.load(words[3]).CanonicalBytes()
		}
		p.do("codecs", strings.Replace(words[1], "*", "-1", 1), codecBits[words[2]], canonical)
	case "entities":
		p.entities = p.load(words[2])
		p.watchEntities(words[1], strings.TrimSuffix(words[2], ".toml"))
	default:
		if words[0] == "post" && words[2] == p.redundant {
			words[0] = "input"
		}
		p.transcript = append(p.transcript, line)
		p.note(p.do(words[0], time.Duration(toInt(words[1]))*time.Millisecond, strings.Join(words[2:], " ")))
	}
}

func (p *player) note(results []string) {
	var lines, replies []string
	var message []byte
	for _, result := range results {
		switch words := strings.Fields(result); words[0] {
		case "error":
			lines = append(lines, "error "+strings.Join(words[1:], ""))
		case "message":
			message = lastHex(result)
			sum := sha256.Sum256(message)
			lines = append(lines, fmt.Sprintf("%s %d %x", strings.Join(words[:4], " "), len(message), sum[:4]))
		case "out":
			if p.version2 {
				lines = append(lines, result)
			} else {
				replies = append(replies, repliesIn(lastHex(result))...)
			}
		default:
			lines = append(lines, p.spellChange(words, message))
		}
	}
	slices.Sort(replies)
	for _, line := range append(lines, slices.Compact(replies)...) {
		p.transcript = append(p.transcript, "\t"+line)
	}
}

func repliesIn(packet []byte) (replies []string) {
	const ping, farewell, hello = 0x09, 0x0b, 0x74
	for len(packet) > 0 {
		size, width := binary.Uvarint(packet[1:])
		message := packet[:1+width+int(size)+4]
		packet = packet[len(message):]
		if kind := message[0]; kind != ping && kind != farewell && kind != hello {
			replies = append(replies, "reply "+toHex(message))
		}
	}
	return replies
}

// spellChange has Go read the values. The event and the list of fields are those of the generated C.
func (p *player) spellChange(words []string, state []byte) string {
	snapshot, err := p.entities.Read(state)
	if err != nil {
		p.fatal(err)
	}
	line := strings.Join(words[:4], " ")
	fields := p.entities.Types()[toInt(words[1])].Fields
	for entity := range snapshot.All() {
		if fmt.Sprint(entity.Type, entity.ID) != words[1]+" "+words[2] {
			continue
		}
		for _, index := range differing(words, len(fields)) {
			line += " " + index + "=" + spellField(entity.Field(toInt(index)), fields[toInt(index)].Kind)
		}
	}
	return line
}

func spellField(field schema.Value, kind schema.Kind) string {
	if field.Hidden() {
		return "hidden"
	}
	if field.Null() {
		return "null"
	}
	var items []string
	for item := range field.All() {
		items = append(items, spellValue(item, kind))
	}
	return strings.Join(items, ",")
}

func spellValue(v schema.Value, kind schema.Kind) string {
	switch kind {
	case schema.Bool:
		return strconv.FormatBool(v.Bool())
	case schema.Int:
		return strconv.FormatInt(v.Int(), 10)
	case schema.Uint:
		return strconv.FormatUint(v.Uint(), 10)
	case schema.String, schema.Bytes:
		return fmt.Sprintf("x%x", v.Bytes())
	case schema.Quaternion:
		var components []string
		for _, component := range v.Quaternion() {
			components = append(components, strconv.Itoa(int(float64(float32(component))*10000)))
		}
		return strings.Join(components, "/")
	}
	if math.IsNaN(v.Float64()) {
		return "nan"
	}
	return fmt.Sprintf("%x", math.Float64bits(v.Float64()))
}

var buildJudge = sync.OnceValue(func() error {
	return run("go", "build", "-o", filepath.Join(built, "judge"), "../../deltamw/internal/vectors/judge")
})

func TestConversationVectors(t *testing.T) {
	onEachBuild(t, func(t *testing.T, b *build) {
		command := b.driverCommand(t)
		if err := buildJudge(); err != nil {
			t.Fatal(err)
		}
		for _, folder := range []string{"../../conformance/v1", "../../conformance/v2"} {
			judge := exec.Command(filepath.Join(built, "judge"), folder, os.Args[0])
			judge.Env = append(os.Environ(), playerVariable+"="+strings.Join(command, "\n"))
			verdict, err := judge.CombinedOutput()
			if err != nil || !strings.Contains(string(verdict), " 0 skipped, 0 failed") {
				t.Errorf("%s: %v\n%s", folder, err, verdict)
			}
		}
	})
}

func vectorPaths(tb testing.TB) []string {
	tb.Helper()
	paths, err := filepath.Glob("../../conformance/v*/*.txt")
	if err != nil || len(paths) == 0 {
		tb.Fatal("there are no vectors: ", err)
	}
	return paths
}
