package schema

import (
	"fmt"
	"math"
)

// The conversions between a game's numbers and stored ones. Explicit float64
// conversions keep the compiler from fusing operations, which would round
// differently on some CPUs.

func (f *field) wrongKind(given string) error {
	return fmt.Errorf("it is %s, and was given %s", f.Shape, given)
}

func (f *field) storeInt(dst []byte, v int64) error {
	if v >= 0 {
		return f.storeUint(dst, uint64(v))
	}
	if f.def.Kind != Int && f.def.Kind != Uint {
		return f.wrongKind("an integer")
	}
	lane := &f.Value[0]
	if f.def.Kind == Uint || lane.Extend(uint64(v)) != v {
		return fmt.Errorf("%d is outside the range of %s", v, f.Shape)
	}
	lane.Store(dst, uint64(v)&lane.Mask())
	return nil
}

func (f *field) storeUint(dst []byte, v uint64) error {
	if f.def.Kind != Int && f.def.Kind != Uint {
		return f.wrongKind("an integer")
	}
	lane := &f.Value[0]
	if v > lane.Mask() || f.def.Kind == Int && v > lane.Mask()>>1 {
		return fmt.Errorf("%d is outside the range of %s", v, f.Shape)
	}
	lane.Store(dst, v)
	return nil
}

func (f *field) storeFloat(dst []byte, v float64) error {
	var stored uint64
	switch def := &f.def; def.Kind {
	case Quantized:
		// The rounded value is what must be in range: float32(0.1) is above 0.1.
		lane, steps := &f.Value[0], math.Round(v/def.Step)-float64(f.origin)
		if !(steps >= float64(lane.Min) && steps <= float64(lane.Max)) {
			return fmt.Errorf("%v is outside the range %v to %v", v, def.Min, def.Max)
		}
		stored = uint64(int64(steps))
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
		if sum += float64(v * v); math.Abs(v) > math.Abs(q[largest]) {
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
