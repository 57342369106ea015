package schema

import (
	"fmt"
	"reflect"
	"slices"
	"time"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

// unsupported says that no field holds a t, and what to do instead.
func unsupported(t reflect.Type) error {
	var instead string
	switch t.Kind() {
	case reflect.Interface:
		instead = "use a concrete type, or a struct with a pointer for each alternative"
	case reflect.Map:
		instead = "give the map an integer or string key, or use a list of structs that hold the keys"
	case reflect.Complex64, reflect.Complex128:
		instead = "use an array of two floats"
	case reflect.Struct:
		instead = "it has no field to send, so export one, or copy its state into plain fields"
	case reflect.Pointer:
		instead = "embed the struct itself, or give the pointer an exported name"
	case reflect.Uintptr:
		instead = "use uint64"
	default:
		instead = "send an id or a name that stands for it"
	}
	return fmt.Errorf("the Go type %v is not supported; %s, or tag it `delta:\"-\"` to leave it out", t, instead)
}

func hasExportedField(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported)
}

// isOpaque reports whether a struct holds something, but exports nothing.
func isOpaque(t reflect.Type) bool {
	unexplained := func(f reflect.StructField) bool { return f.Name != "_" && f.Type.Size() > 0 && !hasTag(f) }
	return !hasExportedField(t) && slices.ContainsFunc(structFields(t), unexplained)
}

// isVector reports whether t is a struct that can stand for an array, such as a point.
func isVector(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.NumField() == 0 || kindOf(t.Field(0).Type, "") == Time {
		return false
	}
	for _, f := range structFields(t) {
		if f.Type != t.Field(0).Type || !f.IsExported() || hasTag(f) {
			return false
		}
	}
	return true
}

// portableBits takes int and uint for 64 bits, so that a schema is the same everywhere.
func portableBits(t reflect.Type) int {
	if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
		return 64
	}
	return t.Bits()
}

// kindOf returns the kind of field that holds a t, if any. A tag may have asked for one.
func kindOf(t reflect.Type, asked Kind) Kind {
	var kind Kind
	switch t.Kind() {
	case reflect.Bool:
		kind = Bool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		kind = Int
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		kind = Uint
	case reflect.Float32:
		kind = Float32
	case reflect.Float64:
		kind = Float64
	case reflect.String:
		kind = String
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			kind = Bytes
		}
	case reflect.Struct:
		if t.ConvertibleTo(timeType) {
			kind = Time
		}
	}
	switch {
	case asked == "":
		return kind
	case asked == Quaternion && isFourFloats(t), asked != Quaternion && (kind == Float32 || kind == Float64):
		return asked
	}
	return ""
}

func isFourFloats(t reflect.Type) bool {
	var part reflect.Kind
	switch {
	case t.Kind() == reflect.Array && t.Len() == 4:
		part = t.Elem().Kind()
	case t.Kind() == reflect.Struct && t.NumField() == 4:
		part = t.Field(0).Type.Kind()
		for _, f := range structFields(t) {
			if f.Type.Kind() != part || hasTag(f) {
				return false
			}
		}
	}
	return part == reflect.Float32 || part == reflect.Float64
}

// structFields returns the fields that a struct type itself declares.
func structFields(t reflect.Type) []reflect.StructField {
	fields := make([]reflect.StructField, t.NumField())
	for i := range fields {
		fields[i] = t.Field(i)
	}
	return fields
}
