package playout

import (
	"cmp"
	"math"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Pairs appends one pair to dst for each entity of the earlier state: the entity as it is
// there, and as it is in the later state. An entity that the later state lacks, or has with
// another generation, is paired with itself. An entity that only the later state has gets no
// pair.
func Pairs(dst [][2]schema.Entity, earlier, later schema.Snapshot) [][2]schema.Entity {
	next := len(dst)
	for e := range earlier.All() {
		dst = append(dst, [2]schema.Entity{e, e})
	}
	for e := range later.All() {
		for next < len(dst) && compare(dst[next][0], e) < 0 {
			next++
		}
		if next < len(dst) && compare(dst[next][0], e) == 0 && dst[next][0].Generation == e.Generation {
			dst[next][1] = e
		}
	}
	return dst
}

func compare(a, b schema.Entity) int {
	return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID))
}

// Number blends two values of the numeric field f in the way that the schema gives for f,
// with t from 0 at earlier to 1 at later. For an array, pass one item of each value. The
// result is the earlier value if the field does not blend, or if either value is null or
// hidden. Integers are rounded, and an angle may come out below 0 or above a full turn.
func Number(f *schema.Field, earlier, later schema.Value, t float64) float64 {
	from, to := number(f, earlier), number(f, later)
	switch way := wayOf(f, earlier, later); {
	case from == to:
	case way == schema.InterpolateAngle:
		return from + (to-from-f.Turn*math.Floor((to-from)/f.Turn+0.5))*t
	case way == schema.InterpolateLinear && (f.Kind == schema.Int || f.Kind == schema.Uint):
		return from + math.Round((to-from)*t)
	case way == schema.InterpolateLinear:
		return from + (to-from)*t
	}
	return from
}

// Rotation is [Number] for a Quaternion, or for an array of four floats that is interpolated
// as a quaternion. It turns the shorter way, and normalizes what it has blended.
func Rotation(f *schema.Field, earlier, later schema.Value, t float64) [4]float64 {
	from, to := rotation(f, earlier), rotation(f, later)
	if wayOf(f, earlier, later) != schema.InterpolateQuaternion {
		return from
	}
	sign := math.Copysign(1, dot(from, to))
	for i := range from {
		from[i] += (sign*to[i] - from[i]) * t
	}
	length := cmp.Or(math.Sqrt(dot(from, from)), 1)
	for i := range from {
		from[i] /= length
	}
	return from
}

func wayOf(f *schema.Field, earlier, later schema.Value) schema.Interpolation {
	if f.List || f.Key != "" || earlier.Null() || earlier.Hidden() || later.Null() || later.Hidden() {
		return schema.InterpolateNone
	}
	usual := schema.InterpolateNone
	switch f.Kind {
	case schema.Float32, schema.Float64, schema.Quantized:
		usual = schema.InterpolateLinear
	case schema.Angle:
		usual = schema.InterpolateAngle
	case schema.Quaternion:
		usual = schema.InterpolateQuaternion
	}
	return cmp.Or(f.Interpolate, usual)
}

func number(f *schema.Field, v schema.Value) float64 {
	switch f.Kind {
	case schema.Int:
		return float64(v.Int())
	case schema.Uint:
		return float64(v.Uint())
	}
	return v.Float64()
}

func rotation(f *schema.Field, v schema.Value) [4]float64 {
	if f.Kind == schema.Quaternion {
		return v.Quaternion()
	}
	return [4]float64{v.At(0).Float64(), v.At(1).Float64(), v.At(2).Float64(), v.At(3).Float64()}
}

func dot(a, b [4]float64) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] + a[3]*b[3] }
