package c_test

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// driver is a running tests/driver.c.
type driver struct {
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	stderr  bytes.Buffer
	fatal   func(...any)
}

func startDriver(command []string, fatal func(...any)) *driver {
	d := &driver{process: exec.Command(command[0], command[1:]...), fatal: fatal}
	d.process.Stderr = &d.stderr
	var err error
	d.in, err = d.process.StdinPipe()
	if err != nil {
		fatal(err)
	}
	out, err := d.process.StdoutPipe()
	if err != nil {
		fatal(err)
	}
	d.out = bufio.NewReader(out)
	if err := d.process.Start(); err != nil {
		fatal(err)
	}
	return d
}

func (b *build) driverCommand(tb testing.TB) []string {
	tb.Helper()
	generateHeaders()
	return b.program(tb, "tests/driver.c", "tests/entities.c", "-I"+built)
}

func (b *build) driver(tb testing.TB) *driver {
	tb.Helper()
	d := startDriver(b.driverCommand(tb), tb.Fatal)
	tb.Cleanup(d.stop)
	return d
}

func (d *driver) stop() {
	if d.process.ProcessState != nil {
		return
	}
	_ = d.in.Close()
	if err := d.process.Wait(); err != nil {
		d.fatal(err, "\n", d.stderr.String())
	}
}

// do runs a command, and returns its results.
func (d *driver) do(words ...any) (results []string) {
	for i, word := range words {
		switch value := word.(type) {
		case []byte:
			words[i] = toHex(value)
		case time.Duration:
			words[i] = value.Microseconds()
		}
	}
	_, err := fmt.Fprintln(d.in, words...)
	for err == nil {
		var line string
		line, err = d.out.ReadString('\n')
		if line == ".\n" {
			return results
		}
		results = append(results, strings.TrimSuffix(line, "\n"))
	}
	d.stop()
	d.fatal("the driver ended: ", err)
	return nil
}

// figure returns one of the numbers that the client reports about itself.
func (d *driver) figure(name string) int {
	for _, line := range d.do("report") {
		if value, found := strings.CutPrefix(line, name+" "); found {
			return toInt(value)
		}
	}
	panic("the driver does not report " + name)
}

func toHex(b []byte) string {
	if len(b) == 0 {
		return "-"
	}
	return hex.EncodeToString(b)
}

func fromHex(digits string) []byte {
	b, err := hex.DecodeString(strings.TrimPrefix(digits, "-"))
	if err != nil {
		panic(err)
	}
	return b
}

func toInt(digits string) int {
	n, err := strconv.Atoi(digits)
	if err != nil {
		panic(err)
	}
	return n
}

// lastHex returns the bytes with which a result ends.
func lastHex(line string) []byte { return fromHex(line[strings.LastIndexByte(line, ' ')+1:]) }
