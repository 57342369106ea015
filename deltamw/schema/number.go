package schema

import (
	"errors"
	"fmt"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/internal/layout"
)

// The conversions between a game's numbers and stored ones. Explicit float64
// conversions keep the compiler from fusing operations, which would round
// differently on some CPUs.

func (f *field) wrongKind(given string) error {
	return fmt.Errorf("it is %s, and was given %s", f.Shape, given)
}

// errClamped is what storing returns once it has stored the nearest value in
// place of one out of range. The builder counts it, and goes on.
var errClamped = errors.New("clamped")

// outside handles an integer that the field cannot hold.
func outside[T int64 | uint64](f *field, dst []byte, v T, nearest uint64) error {
	if !f.def.Clamp {
		return fmt.Errorf("%d is outside the range of %s", v, f.Shape)
	}
	f.Value[0].Store(dst, nearest)
	return errClamped
}

// storeInt and storeUint are for fields of one integer lane.
func (f *field) storeInt(dst []byte, v int64) error {
	if v >= 0 {
		return f.storeUint(dst, uint64(v))
	}
	lane := &f.Value[0]
	switch {
	case lane.Class == layout.Unsigned:
		return outside(f, dst, v, 0)
	case lane.Extend(uint64(v)) != v:
		return outside(f, dst, v, 1<<(lane.Bits-1))
	}
	lane.Store(dst, uint64(v)&lane.Mask())
	return nil
}

func (f *field) storeUint(dst []byte, v uint64) error {
	lane := &f.Value[0]
	most := lane.Mask()
	if lane.Class == layout.Signed {
		most >>= 1
	}
	if v > most {
		return outside(f, dst, v, most)
	}
	lane.Store(dst, v)
	return nil
}

func (f *field) storeQuantized(dst []byte, v float64) error {
	lane := &f.Value[0]
	// The rounded value is what must be in range: float32(0.1) is above 0.1.
	steps := math.Round(v/f.def.Step) - float64(f.origin)
	if steps >= float64(lane.Min) && steps <= float64(lane.Max) {
		lane.Store(dst, uint64(int64(steps))&lane.Mask())
		return nil
	}
	if !f.def.Clamp {
		return fmt.Errorf("%v is outside the range %v to %v", v, f.def.Min, f.def.Max)
	}
	var nearest int64 // NaN is neither above nor below, and gets the default.
	if steps > 0 {
		nearest = lane.Max
	} else if steps < 0 {
		nearest = lane.Min
	}
	lane.Store(dst, uint64(nearest)&lane.Mask())
	return errClamped
}

func (f *field) storeFloat(dst []byte, v float64) error {
	var stored uint64
	switch def := &f.def; def.Kind {
	case Quantized:
		return f.storeQuantized(dst, v)
	case Angle:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Errorf("%v is not an angle", v)
		}
		if math.Abs(v) >= def.Turn {
			v = math.Mod(v, def.Turn)
		}
		stored = uint64(int64(math.Round(v / def.Turn * float64(uint64(1)<<def.Bits))))
	case Float32:
		if math.IsInf(float64(float32(v)), 0) && !math.IsInf(v, 0) {
			return fmt.Errorf("%v is outside the range of float32", v)
		}
		stored = uint64(math.Float32bits(float32(v)))
	case Float64:
		stored = math.Float64bits(v)
	default:
		return f.wrongKind("a float")
	}
	f.Value[0].Store(dst, stored&f.Value[0].Mask())
	return nil
}

func (f *field) loadFloat(src []byte) float64 {
	lane := &f.Value[0]
	stored := lane.Load(src)
	switch def := &f.def; def.Kind {
	case Quantized:
		return min(max(float64(lane.Extend(stored)+f.origin)*def.Step, def.Min), def.Max)
	case Angle:
		return float64(stored) / float64(uint64(1)<<def.Bits) * def.Turn
	case Float32:
		return float64(math.Float32frombits(uint32(stored)))
	case Float64:
		return math.Float64frombits(stored)
	}
	return 0
}

// quaternionScale maps the largest possible small component, 1/√2, to the largest stored number.
func (f *field) quaternionScale() float64 { return float64(f.Value[1].Mask()>>1) * math.Sqrt2 }

// storeQuaternion stores which component is largest, counting from w so that
// zero bytes mean no rotation, and then the three that follow it.
func (f *field) storeQuaternion(dst []byte, q [4]float64) error {
	if f.def.Kind != Quaternion {
		return f.wrongKind("a quaternion")
	}
	largest, sum := 3, 0.0
	for i, v := range q {
		sum += float64(v * v)
		if math.Abs(v) > math.Abs(q[largest]) {
			largest = i
		}
	}
	if math.IsNaN(sum) || math.IsInf(sum, 0) {
		return fmt.Errorf("%v is not a rotation", q)
	}
	if sum == 0 { // The zero value of a struct.
		clear(dst[:f.ValueSize])
		return nil
	}
	length := math.Copysign(math.Sqrt(sum), q[largest])
	f.Value[0].Store(dst, uint64(largest+1)%4)
	for i := 1; i < 4; i++ {
		lane := &f.Value[i]
		most := float64(lane.Mask() >> 1)
		v := min(max(math.Round(q[(largest+i)%4]/length*f.quaternionScale()), -most), most)
		lane.Store(dst, uint64(int64(v))&lane.Mask())
	}
	return nil
}

func (f *field) loadQuaternion(src []byte) (q [4]float64) {
	largest, rest := (int(f.Value[0].Load(src))+3)%4, 1.0
	for i := 1; i < 4; i++ {
		v := float64(f.Value[i].Extend(f.Value[i].Load(src))) / f.quaternionScale()
		q[(largest+i)%4] = v
		rest -= float64(v * v)
	}
	q[largest] = math.Sqrt(max(rest, 0))
	return q
}
