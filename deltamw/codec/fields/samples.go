package fields

import (
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

const (
	maxSamples     = 64
	maxSampleBytes = 8 << 10
)

// samples are the last bodies of lately removed entities, oldest first.
type samples struct {
	list []sample
	// bytes has gaps where samples were dropped, until the next memo inherits it.
	bytes []byte
	size  int
}

type sample struct {
	id         uint64
	generation uint32
	typ        uint16
	start, end int32
}

func (s *samples) add(key layout.Key, body []byte) {
	if len(body) == 0 || len(body) > maxSampleBytes/4 {
		return
	}
	for len(s.list) == maxSamples || s.size+len(body) > maxSampleBytes {
		s.drop(0)
	}
	if len(s.bytes)+len(body) > maxSampleBytes*5/4 {
		s.pack(s.bytes[:0], s.bytes)
	}
	start := int32(len(s.bytes))
	s.bytes, s.size = append(byteBuffers.room(s.bytes, len(body)), body...), s.size+len(body)
	s.list = append(sampleBuffers.room(s.list, 1), sample{key.ID, key.Generation, uint16(key.Type), start, int32(len(s.bytes))})
}

func (s *samples) drop(i int) {
	s.size -= int(s.list[i].end - s.list[i].start)
	s.list = slices.Delete(s.list, i, i+1)
}

// take drops the newest sample of key and returns its body, which is valid
// until the next add. It returns nil if there is none.
func (s *samples) take(key layout.Key) []byte {
	for i := len(s.list) - 1; i >= 0; i-- {
		if e := &s.list[i]; e.id == key.ID && int(e.typ) == key.Type && e.generation == key.Generation {
			body := s.bytes[e.start:e.end]
			s.drop(i)
			return body
		}
	}
	return nil
}

func (s *samples) inherit(from *samples) {
	s.list, s.size = sampleBuffers.clone(s.list, from.list), from.size
	s.pack(byteBuffers.empty(s.bytes, s.size), from.bytes)
}

// pack moves the bodies from source to dst, without gaps.
func (s *samples) pack(dst, source []byte) {
	if s.bytes = dst; len(source) == s.size {
		s.bytes = append(s.bytes, source...)
		return
	}
	var start, end int32 // the run of source that is yet to be copied
	for i := range s.list {
		e := &s.list[i]
		if e.start != end {
			s.bytes, start = append(s.bytes, source[start:end]...), e.start
		}
		end = e.end
		shift := start - int32(len(s.bytes))
		e.start, e.end = e.start-shift, e.end-shift
	}
	s.bytes = append(s.bytes, source[start:end]...)
}
