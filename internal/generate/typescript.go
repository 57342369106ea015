package generate

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

//go:embed runtime/runtime.ts
var typeScriptRuntime string

const (
	typeScriptTypes = "Array BigInt Boolean DataView Date Error Function Map Math Number Object Snapshot SnapshotReader String Symbol TextDecoder Uint8Array"
	// A property may be a keyword, but it should not hide what every object inherits.
	typeScriptMembers = "constructor hasOwnProperty toString valueOf entityGeneration entityId"
	// safeBits is the size of the largest integer that a number holds exactly.
	safeBits = 53
)

type typeScript struct{ source }

// TypeScript returns a module with an interface for each type and struct. It has no use for the name.
func TypeScript(s *schema.Schema, _ string) []byte {
	members := func(*record) *scope { return newScope(camelCase, oneOf(typeScriptMembers)) }
	m := newModel(s, newScope(pascalCase, oneOf(typeScriptTypes)), members)

	w := typeScript{source{indent: "  "}}
	w.line("// %s", Mark)
	w.line("")
	w.snapshot(s, m, members(nil))
	for _, r := range m.records {
		w.declare(r)
		w.read(r)
		w.interpolate(r)
	}
	w.line("export const schemaHash = %#016xn;", s.Hash())
	w.line("")
	w.line("/** The schema's canonical bytes, which a client needs for its handshake and its codecs. */")
	w.open("export const canonicalBytes: Uint8Array = new Uint8Array([")
	w.numbers(s.CanonicalBytes())
	w.end("]);")
	w.paste(typeScriptRuntime)
	return w.text
}

func (w *typeScript) end(text string) {
	w.close(text)
	w.line("")
}

func (w *typeScript) snapshot(s *schema.Schema, m *model, names *scope) {
	var properties []string
	for _, t := range s.Types() {
		properties = append(properties, names.claim(words(t.Name)))
	}
	w.line("/** The entities of each type, by id. */")
	w.open("export interface Snapshot {")
	for i, r := range m.entities {
		w.line("%s: Map<bigint, %s>;", properties[i], r.name)
	}
	w.end("}")
	w.line("/** Reads a snapshot, and keeps none of its bytes. Any other bytes throw an Error. */")
	w.open("export function readSnapshot(state: Uint8Array): Snapshot {")
	w.open("const snapshot: Snapshot = {")
	for _, property := range properties {
		w.line("%s: new Map(),", property)
	}
	w.close("};")
	w.line("const reader = new SnapshotReader(state);")
	w.open("while (reader.nextEntity(%d)) {", len(m.entities))
	w.open("switch (reader.type) {")
	for i, r := range m.entities {
		w.open("case %d:", i)
		w.line("snapshot.%s.set(reader.id, read%s(reader));", properties[i], r.name)
		w.line("break;")
		w.depth--
	}
	w.close("}")
	w.close("}")
	w.line("return snapshot;")
	w.end("}")
}

func (w *typeScript) declare(r *record) {
	if !r.entity && len(r.fields) == 0 {
		w.line("export type %s = { [key: string]: never };", r.name)
		w.line("")
		return
	}
	w.open("export interface %s {", r.name)
	if r.entity {
		w.line("entityId: bigint;")
		w.line("entityGeneration: number;")
	}
	for _, f := range r.fields {
		if note := f.note("Null", "milliseconds"); note != "" {
			w.line("/** %s */", note)
		}
		w.line("%s: %s;", f.name, typeScriptType(f))
	}
	w.end("}")
}

// unusedUnless returns the mark that lets a parameter go unused.
func unusedUnless(used bool) string {
	if used {
		return ""
	}
	return "_"
}

func (w *typeScript) read(r *record) {
	w.open("function read%[1]s(%[2]sreader: SnapshotReader): %[1]s {", r.name, unusedUnless(r.entity || len(r.fields) > 0))
	if r.entity {
		w.line("reader.begin(%d);", r.size().lanes)
	}
	w.open("return {")
	if r.entity {
		w.line("entityId: reader.id,")
		w.line("entityGeneration: reader.generation,")
	}
	for _, f := range r.fields {
		if f.nullable() {
			w.line("%s: reader.has(%s) ? %s : null,", f.name, f.statusArguments(), typeScriptRead(f))
		} else {
			w.line("%s: %s,", f.name, typeScriptRead(f))
		}
	}
	w.close("};")
	w.end("}")
}

func (w *typeScript) interpolate(r *record) {
	mark := unusedUnless(slices.ContainsFunc(r.fields, (*field).blends))
	w.line("/** Blends from one state, at t = 0, to a later one, at 1. */")
	w.open("export function interpolate%[1]s(from: %[1]s, %[2]sto: %[1]s, %[2]st: number): %[1]s {", r.name, mark)
	w.open("return {")
	w.line("...from,")
	for _, f := range r.fields {
		from, to := "from."+f.name, "to."+f.name
		switch {
		case !f.blends():
		case f.nullable():
			w.line("%s: %s === null ? null : %s,", f.name, from, typeScriptBlend(f, from, to+" ?? "+from))
		default:
			w.line("%s: %s,", f.name, typeScriptBlend(f, from, to))
		}
	}
	w.close("};")
	w.end("}")
}

func typeScriptType(f *field) string {
	text := typeScriptValueType(f)
	if f.Len > 0 {
		text += "[]"
	}
	if f.List {
		text += "[]"
	}
	if f.Key != "" {
		text = "Map<" + typeScriptValueType(f.key()) + ", " + text + ">"
	}
	if f.nullable() {
		text += " | null"
	}
	return text
}

func isBigInt(f *field) bool { return f.integer() && f.Bits > safeBits }

func typeScriptValueType(f *field) string {
	switch f.Kind {
	case schema.Bool:
		return "boolean"
	case schema.Quaternion:
		return "number[]"
	case schema.String:
		return "string"
	case schema.Bytes:
		return "Uint8Array"
	case schema.Time:
		return "Date"
	case schema.Struct:
		return f.record.name
	}
	if isBigInt(f) {
		return "bigint"
	}
	return "number"
}

func typeScriptRead(f *field) string {
	item := typeScriptReadValue(f)
	if f.Len > 0 {
		item = fmt.Sprintf("reader.array(%d, () => %s)", f.Len, item)
	}
	switch {
	case f.List:
		return fmt.Sprintf("reader.list(%d, () => %s)", f.rowLanes(), item)
	case f.Key != "":
		return fmt.Sprintf("reader.map(%d, %d, () => %s, () => %s)", f.rowLanes(), f.KeyBits, typeScriptReadValue(f.key()), item)
	}
	return item
}

func typeScriptReadValue(f *field) string {
	big := ""
	if isBigInt(f) {
		big = "Big"
	}
	switch f.Kind {
	case schema.Bool:
		return "reader.unsigned(1) !== 0"
	case schema.Int:
		return fmt.Sprintf("reader.signed%s(%d)", big, f.Bits)
	case schema.Uint:
		return fmt.Sprintf("reader.unsigned%s(%d)", big, f.Bits)
	case schema.Quantized:
		return fmt.Sprintf("reader.quantized(%s)", f.quantizedArguments())
	case schema.Angle:
		return fmt.Sprintf("reader.angle(%d, %s)", f.Bits, double(f.Turn))
	case schema.Quaternion:
		return fmt.Sprintf("reader.quaternion(%d)", f.Bits)
	case schema.Time:
		return fmt.Sprintf("reader.time(%d)", f.nanoseconds())
	case schema.Duration:
		return fmt.Sprintf("reader.duration(%d, %d)", f.Bits, f.nanoseconds())
	case schema.Struct:
		return fmt.Sprintf("read%s(reader)", f.record.name)
	}
	return fmt.Sprintf("reader.%s()", f.Kind)
}

func typeScriptBlend(f *field, from, to string) string {
	if f.blendsEach() {
		return fmt.Sprintf("blend.each(%s, %s, (a, b) => %s)", from, to, typeScriptBlendValue(f, "a", "b"))
	}
	return typeScriptBlendValue(f, from, to)
}

func typeScriptBlendValue(f *field, from, to string) string {
	function := "blend." + string(f.blend())
	switch {
	case f.blend() == schema.InterpolateAngle:
		return fmt.Sprintf("blend.angle(%s, %s, t, %s)", from, to, double(f.Turn))
	case f.Kind == schema.Struct:
		function = "interpolate" + f.record.name
	case isBigInt(f):
		function = "blend.integerBig"
	case f.integer():
		function = "blend.integer"
	}
	return fmt.Sprintf("%s(%s, %s, t)", function, from, to)
}
