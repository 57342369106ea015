//go:build !purego

package rangecoder

import "testing"

func TestMixingWithoutAVX2(t *testing.T) {
	defer func(was bool) { vectors = was }(vectors)
	vectors = false
	TestFastMixingEqualsPortable(t)
}
