package schema

import "fmt"

// Interpolation says how a client blends a field's values between two snapshots.
type Interpolation string

// The ways to interpolate. By default, floats and Quantized fields use InterpolateLinear, an
// Angle uses InterpolateAngle, a Quaternion uses InterpolateQuaternion, and no other kind
// blends. Lists and maps never blend, because only the game knows which of their items
// belong together.
const (
	// InterpolateLinear is for floats, Quantized fields and integers, which are rounded.
	InterpolateLinear Interpolation = "linear"
	// InterpolateAngle takes the shorter way round a circle of [Field.Turn].
	InterpolateAngle Interpolation = "angle"
	// InterpolateQuaternion is for a Quaternion, or an array of four floats x, y, z, w.
	InterpolateQuaternion Interpolation = "quaternion"
	// InterpolateNone keeps the earlier value.
	InterpolateNone Interpolation = "none"
)

func (i Interpolation) known() bool {
	return i == InterpolateLinear || i == InterpolateAngle || i == InterpolateQuaternion || i == InterpolateNone
}

func (i Interpolation) suits(f *Field) bool {
	float := f.Kind == Float32 || f.Kind == Float64 || f.Kind == Quantized
	if f.List || f.Key != "" {
		return i == InterpolateNone
	}
	switch i {
	case InterpolateLinear:
		return float || f.Kind == Angle || f.Kind == Int || f.Kind == Uint
	case InterpolateAngle:
		return float || f.Kind == Angle
	case InterpolateQuaternion:
		return float && f.Len == 4 || f.Kind == Quaternion
	}
	return true
}

func (f *Field) checkInterpolation() error {
	switch {
	case f.Interpolate == "":
	case !f.Interpolate.known():
		return fmt.Errorf("interpolate %q is not one of linear, angle, quaternion, none", f.Interpolate)
	case !f.Interpolate.suits(f):
		return fmt.Errorf("interpolate %s is not for %s", f.Interpolate, f.shape())
	}
	return nil
}
