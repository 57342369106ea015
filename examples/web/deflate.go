package main

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
)

// deflateMeter measures the usual alternative: the same snapshots through one
// deflate stream that is flushed at each tick, as permessage-deflate does it.
type deflateMeter struct {
	writer *flate.Writer
	output bytes.Buffer
	total  atomic.Int64
}

func newDeflateMeter() *deflateMeter {
	m := &deflateMeter{}
	m.writer = must(flate.NewWriter(&m.output, flate.DefaultCompression))
	return m
}

func (m *deflateMeter) add(state []byte) error {
	// Each flush ends in the same four bytes, which permessage-deflate leaves out.
	const flushMark = 4
	m.output.Reset()
	_, err := m.writer.Write(state)
	err = errors.Join(err, m.writer.Flush())
	m.total.Add(int64(m.output.Len() - flushMark))
	return err
}

// ServeHTTP gives the bytes so far.
func (m *deflateMeter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprint(w, m.total.Load())
}
