package generate

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

//go:embed runtime/runtime.ts
var typeScriptRuntime string

//go:embed runtime/tracker.ts
var typeScriptTracker string

const (
	typeScriptTypes = "Array BigInt Boolean DataView Date Error Function Map Math Number Object String Symbol TextDecoder Uint8Array"
	// typeScriptOwnTypes are those that every generated module declares.
	typeScriptOwnTypes = "EntityType Follower Key Keyed Listener Listeners Moment Roster Snapshot SnapshotReader Tracked Tracker"
	// A property may be a keyword, but it should not hide what every object inherits.
	typeScriptMembers = "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf entityGeneration entityId"
	// safeBits is the size of the largest integer that a number holds exactly.
	safeBits = 53
)

type typeScript struct{ source }

// TypeScript returns a module with an interface for each type and struct. It has no use for the name.
func TypeScript(s *schema.Schema, _ string) []byte {
	members := func(*record) *scope { return newScope(camelCase, oneOf(typeScriptMembers)) }
	m := newModel(s, newScope(pascalCase, oneOf(typeScriptTypes, typeScriptOwnTypes)), members)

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
	w.line("")
	w.paste(typeScriptTracker)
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
	w.open("function newSnapshot(): Snapshot {")
	w.open("return {")
	for _, property := range properties {
		w.line("%s: new Map(),", property)
	}
	w.close("};")
	w.end("}")
	w.open("const entityTypes: EntityType[] = [")
	for i, r := range m.entities {
		w.line(`{ name: "%s", read: read%[2]s, blend: blend%[2]s },`, properties[i], r.name)
	}
	w.end("];")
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
	w.open("function read%[1]s(%[2]sreader: SnapshotReader, old?: %[1]s | null): %[1]s {", r.name, unusedUnless(r.entity || len(r.fields) > 0))
	w.line("const into = old ?? ({} as %s);", r.name)
	if r.entity {
		w.line("reader.begin(%d);", r.size().lanes)
		w.line("into.entityId ??= reader.id();")
		w.line("into.entityGeneration = reader.generation;")
	}
	for _, f := range r.fields {
		w.nullUnless(f, fmt.Sprintf("reader.has(%s)", f.statusArguments()), w.readField)
	}
	w.line("return into;")
	w.end("}")
}

// nullUnless writes the statements that set a field, and for a nullable one the test that comes before them.
func (w *typeScript) nullUnless(f *field, present string, set func(*field)) {
	if !f.nullable() {
		set(f)
		return
	}
	w.open("if (%s) {", present)
	set(f)
	w.depth--
	w.open("} else {")
	w.line("into.%s = null;", f.name)
	w.close("}")
}

func (w *typeScript) readField(f *field) {
	target := "into." + f.name
	switch {
	case f.Key != "":
		item := typeScriptRead(f, "undefined")
		if f.Len > 0 {
			item = fmt.Sprintf("reader.array(%d, () => %s)", f.Len, item)
		}
		w.line("%s = reader.map(%d, %d, () => %s, () => %s);", target, f.rowLanes(), f.KeyBits, typeScriptRead(f.key(), "undefined"), item)
	case f.List:
		w.line("%s ??= [];", target)
		w.open("for (let row = 0; reader.nextRow(%d, row, %s); row++) {", f.rowLanes(), target)
		if f.Len > 0 {
			w.line("const values = %s[row] ?? [];", target)
			w.readArray(f, "values")
			w.line("%s[row] = values;", target)
		} else {
			w.line("%s[row] = %s;", target, typeScriptRead(f, target+"[row]"))
		}
		w.close("}")
	case f.Len > 0:
		w.line("%s ??= [];", target)
		w.readArray(f, target)
	default:
		w.line("%s = %s;", target, typeScriptRead(f, target))
	}
}

func (w *typeScript) readArray(f *field, array string) {
	w.line("for (let i = 0; i < %d; i++) %s[i] = %s;", f.Len, array, typeScriptRead(f, array+"[i]"))
}

func (w *typeScript) interpolate(r *record) {
	w.line("/** Blends from one state, at t = 0, to a later one, at 1. Pass an earlier result as `old` to have it reused. */")
	w.open("export function interpolate%[1]s(from: %[1]s, to: %[1]s, t: number, old?: %[1]s): %[1]s {", r.name)
	w.line("return blend%s(from, to, sharedMoment.at(t), old);", r.name)
	w.end("}")

	copies := unusedUnless(r.entity || len(r.fields) > 0)
	blends := unusedUnless(slices.ContainsFunc(r.fields, (*field).blends))
	w.open("function blend%[1]s(%[2]sfrom: %[1]s, %[3]sto: %[1]s, %[3]sat: Moment, old?: %[1]s | null): %[1]s {", r.name, copies, blends)
	w.line("const into = old ?? ({} as %s);", r.name)
	if r.entity {
		w.line("into.entityId = from.entityId;")
		w.line("into.entityGeneration = from.entityGeneration;")
	}
	for _, f := range r.fields {
		if f.blends() {
			w.nullUnless(f, "from."+f.name+" !== null", w.blendField)
		} else {
			w.line("into.%[1]s = from.%[1]s;", f.name)
		}
	}
	w.line("return into;")
	w.end("}")
}

func (w *typeScript) blendField(f *field) {
	target, from, to := "into."+f.name, "from."+f.name, "to."+f.name
	if f.nullable() {
		to = fmt.Sprintf("(%s ?? %s)", to, from)
	}
	if !f.blendsEach() {
		w.line("%s = %s;", target, typeScriptBlend(f, from, to, target))
		return
	}
	w.line("%s ??= [];", target)
	w.open("for (let i = 0; i < %d; i++) {", f.Len)
	w.line("const a = %s[i] as %s;", from, typeScriptValueType(f))
	w.line("const b = %s[i] as %s;", to, typeScriptValueType(f))
	w.line("%s[i] = %s;", target, typeScriptBlend(f, "a", "b", target+"[i]"))
	w.close("}")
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

// typeScriptRead returns the expression for one value, which reuses the old value where it can.
func typeScriptRead(f *field, old string) string {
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
	case schema.Float32, schema.Float64:
		return fmt.Sprintf("reader.view.getFloat%d(reader.takeLane(%d), true)", f.bits(), width(f.bits()))
	case schema.Quantized:
		low, high := f.steps()
		return fmt.Sprintf("Math.min(Math.max(reader.steps(%d, %d, %d) * %s, %s), %s)", f.bits(), low, high, double(f.Step), double(f.Min), double(f.Max))
	case schema.Angle:
		return fmt.Sprintf("(reader.unsigned(%[1]d) / 2 ** %[1]d) * %s", f.Bits, double(f.Turn))
	case schema.Quaternion:
		return fmt.Sprintf("reader.quaternion(%d, %s)", f.Bits, old)
	case schema.Time:
		return fmt.Sprintf("reader.time(%d)", f.nanoseconds())
	case schema.Duration:
		return fmt.Sprintf("reader.duration(%d, %d)", f.Bits, f.nanoseconds())
	case schema.Struct:
		return fmt.Sprintf("read%s(reader, %s)", f.record.name, old)
	}
	return fmt.Sprintf("reader.%s(%s)", f.Kind, old)
}

// typeScriptBlend returns the expression for one value. At t = 0 it is exactly from, whatever to is.
func typeScriptBlend(f *field, from, to, old string) string {
	switch {
	case f.blend() == schema.InterpolateAngle:
		// This takes the shorter way round, so the result may lie outside the first turn.
		return fmt.Sprintf("at.t === 0 ? %[1]s : %[1]s + (%[2]s - %[1]s - %[3]s * Math.floor((%[2]s - %[1]s) / %[3]s + 0.5)) * at.t", from, to, double(f.Turn))
	case f.blend() == schema.InterpolateQuaternion:
		return fmt.Sprintf("at.quaternion(%s, %s, %s)", from, to, old)
	case f.Kind == schema.Struct:
		return fmt.Sprintf("blend%s(%s, %s, at, %s)", f.record.name, from, to, old)
	case isBigInt(f):
		return fmt.Sprintf("at.integerBig(%s, %s)", from, to)
	case f.integer():
		return fmt.Sprintf("at.integer(%s, %s)", from, to)
	}
	return fmt.Sprintf("at.t === 0 || %[1]s === %[2]s ? %[1]s : %[1]s + (%[2]s - %[1]s) * at.t", from, to)
}
