package generate

import (
	"bytes"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// The runtime's names begin with Prefix_. None goes on with one of cVerbs.
//
//go:embed runtime/runtime.h
var cRuntime string

// cKeywords are those of C and C++, and the macros in lower case that compilers and common headers define.
const cKeywords = `alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield
	compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else
	enum errno explicit export extern false far float for friend goto i386 if imaginary inline int interface linux long
	math_errhandling mips mutable namespace near new noexcept noreturn not not_eq nullptr operator or or_eq pascal private protected
	public register reinterpret_cast requires restrict return short signed sizeof small static static_assert static_cast stderr
	stdin stdout struct sun switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix
	unsigned using virtual void volatile while xor xor_eq`

// cFrameNames are those that every header defines, besides the runtime's.
const cFrameNames = "canonical_bytes change change_kind compare entity next next_blend next_change next_pair open t type"

// cVerbs begin the functions that are named after a type.
var cVerbs = []string{"count_", "interpolate_", "next_", "read_"}

// isStandardType finds the names that a member must not have: it would change their meaning in C++.
func isStandardType(name string) bool { return strings.HasSuffix(name, "_t") }

// cTypeScope keeps structs from being named like functions too, which would hide them in C++.
func cTypeScope() *scope {
	runtimeNames := strings.Join(regexp.MustCompile(`Prefix_\w+`).FindAllString(cRuntime, -1), " ")
	listed := oneOf(cKeywords, cFrameNames, strings.ReplaceAll(runtimeNames, "Prefix_", ""))
	types := newScope(snakeCase, nil)
	types.reserved = func(name string) bool {
		return listed(name) || isStandardType(name) || slices.ContainsFunc(cVerbs, func(verb string) bool {
			noun, found := strings.CutPrefix(name, verb)
			return found && types.taken(noun) || types.taken(verb+name)
		})
	}
	return types
}

func cMemberScope(*record) *scope {
	keyword := oneOf(cKeywords)
	return newScope(snakeCase, func(name string) bool { return keyword(name) || isStandardType(name) })
}

type cHeader struct {
	source
	// lists has the name of the struct of each list and map.
	lists map[*field]string
	// capitals is the prefix of macros and constants.
	capitals string
}

// C returns a header of C99 that is also C++. What it defines allocates nothing.
func C(s *schema.Schema, name string) []byte {
	m := newModel(s, cTypeScope(), cMemberScope)
	prefix := snakeCase(words(name))

	w := cHeader{source{indent: "    "}, map[*field]string{}, strings.ToUpper(prefix)}
	w.line("/* %s */", Mark)
	w.line("#ifndef %s_GENERATED_H", w.capitals)
	w.line("#define %s_GENERATED_H", w.capitals)
	w.line("")
	w.paste(cRuntime)
	w.line("")
	for _, r := range m.records {
		for _, f := range r.fields {
			if f.collection() {
				w.lists[f] = m.types.claim(slices.Concat(f.path, []string{"list"}))
				w.list(f)
			}
		}
		w.declare(r)
		w.read(r)
		w.interpolate(r)
	}
	w.entity(m.entities)
	w.changes(m.entities)
	w.line("#define %s_SCHEMA_HASH UINT64_C(%#016x)", w.capitals, s.Hash())
	w.line("")
	w.line("/* Returns the schema's canonical bytes, which a client needs for its handshake and its codecs. */")
	w.open("static inline struct Prefix_bytes Prefix_canonical_bytes(void) {")
	w.open("static const uint8_t data[] = {")
	w.numbers(s.CanonicalBytes())
	w.close("};")
	w.line("struct Prefix_bytes bytes = {data, sizeof data};")
	w.line("return bytes;")
	w.end("}")
	w.line("#endif")
	// A name from the schema is in lower case or in capitals, so none can hold the mark.
	return bytes.ReplaceAll(w.text, []byte("Prefix_"), []byte(prefix+"_"))
}

func (w *cHeader) end(text string) {
	w.close(text)
	w.line("")
}

// list defines the view of a list or a map, the function that walks it, and the one that checks it.
func (w *cHeader) list(f *field) {
	name := w.lists[f]
	parameters := cDeclaration(f, "(*item)")
	if f.Len == 0 && f.Kind != schema.Quaternion {
		parameters = cDeclaration(f, "*item")
	}
	arguments := "&item"
	if f.Key != "" {
		parameters = cDeclaration(f.key(), "*key") + ", " + parameters
		arguments = "&key, &item"
	}
	w.open("struct Prefix_%s {", name)
	w.line("size_t count;")
	w.line("struct Prefix_cursor rest;")
	w.end("};")

	w.line("/* Takes the next item, if there is one. Walk a copy of the list to keep its items. */")
	w.open("static inline bool Prefix_next_%[1]s(struct Prefix_%[1]s *list, %[2]s) {", name, parameters)
	w.line("struct Prefix_cursor *cursor = &list->rest;")
	w.line("if (cursor->left == 0) return false;")
	w.line("Prefix_begin(cursor, %d);", f.rowLanes())
	if f.Key != "" {
		w.readItem(f.key(), "(*key)")
	}
	w.readItem(f, "(*item)")
	w.line("return !cursor->failed;")
	w.end("}")

	w.open("static inline void Prefix_count_%[1]s(struct Prefix_cursor *cursor, struct Prefix_%[1]s *list) {", name)
	w.line("list->count = 0;")
	w.line("list->rest = Prefix_blob(cursor);")
	w.line("struct Prefix_%s walk = *list;", name)
	w.line("%s;", cDeclaration(f, "item"))
	if f.Key != "" {
		w.line("%s;", cDeclaration(f.key(), "key"))
		w.line("struct Prefix_cursor previous = walk.rest;")
		w.open("for (struct Prefix_cursor row = walk.rest; Prefix_next_%s(&walk, %s); row = walk.rest) {", name, arguments)
		w.line("Prefix_require(cursor, list->count == 0 || Prefix_keys_ascend(previous, row, %s));", f.keyArguments())
		w.line("previous = row;")
	} else {
		w.open("while (Prefix_next_%s(&walk, %s)) {", name, arguments)
	}
	w.line("list->count++;")
	w.close("}")
	w.line("Prefix_require(cursor, !walk.rest.failed);")
	w.end("}")
}

func (w *cHeader) declare(r *record) {
	w.open("struct Prefix_%s {", r.name)
	if len(r.fields) == 0 {
		w.line("char unused;")
	}
	for _, f := range r.fields {
		if note := f.note("Not present", "nanoseconds"); note != "" {
			w.line("/* %s */", note)
		}
		if f.nullable() {
			w.line("struct { bool present; %s; } %s;", w.member(f, "value"), f.name)
		} else {
			w.line("%s;", w.member(f, f.name))
		}
	}
	w.end("};")
}

func (w *cHeader) member(f *field, name string) string {
	if f.collection() {
		return fmt.Sprintf("struct Prefix_%s %s", w.lists[f], name)
	}
	return cDeclaration(f, name)
}

// cDeclaration declares one value of a field, or with Len one array.
func cDeclaration(f *field, name string) string {
	if f.Len > 0 {
		name += fmt.Sprintf("[%d]", f.Len)
	}
	if f.Kind == schema.Quaternion {
		name += "[4]"
	}
	return cType(f) + " " + name
}

func cType(f *field) string {
	switch f.Kind {
	case schema.Bool:
		return "bool"
	case schema.Int, schema.Uint:
		return fmt.Sprintf("%s%d_t", f.Kind, 8*width(f.Bits))
	case schema.String:
		return "struct Prefix_text"
	case schema.Bytes:
		return "struct Prefix_bytes"
	case schema.Time:
		return "struct Prefix_time"
	case schema.Duration:
		return "int64_t"
	case schema.Struct:
		return "struct Prefix_" + f.record.name
	}
	return floatType(f)
}

func (w *cHeader) read(r *record) {
	w.open("static inline void Prefix_read_%[1]s(struct Prefix_cursor *cursor, struct Prefix_%[1]s *out) {", r.name)
	if len(r.fields) == 0 {
		w.line("(void)cursor;")
		w.line("out->unused = 0;")
	}
	for _, f := range r.fields {
		target := "out->" + f.name
		if f.nullable() {
			w.line("memset(&%[1]s, 0, sizeof %[1]s);", target)
			w.open("if (Prefix_has(cursor, %s)) {", f.statusArguments())
			w.line("%s.present = true;", target)
			target += ".value"
		}
		if f.collection() {
			w.line("Prefix_count_%s(cursor, &%s);", w.lists[f], target)
		} else {
			w.readItem(f, target)
		}
		if f.nullable() {
			w.close("}")
		}
	}
	w.end("}")
}

func (w *cHeader) readItem(f *field, target string) {
	if f.Len > 0 {
		w.line("for (int i = 0; i < %d; i++) %s;", f.Len, cRead(f, target+"[i]"))
	} else {
		w.line("%s;", cRead(f, target))
	}
}

func cRead(f *field, target string) string {
	cast := func(format string, args ...any) string {
		return fmt.Sprintf("%s = (%s)Prefix_get_", target, cType(f)) + fmt.Sprintf(format, args...)
	}
	switch f.Kind {
	case schema.Bool:
		return target + " = Prefix_get_unsigned(cursor, 1) != 0"
	case schema.Int:
		return cast("signed(cursor, %d)", f.Bits)
	case schema.Uint:
		return cast("unsigned(cursor, %d)", f.Bits)
	case schema.Quantized:
		return cast("quantized(cursor, %s)", f.quantizedArguments())
	case schema.Angle:
		return cast("angle(cursor, %d, %s)", f.Bits, double(f.Turn))
	case schema.Quaternion:
		return fmt.Sprintf("Prefix_get_quaternion_%s(cursor, %d, %s)", floatType(f), f.Bits, target)
	case schema.Time:
		return fmt.Sprintf("%s = Prefix_get_time(cursor, %d)", target, f.nanoseconds())
	case schema.Duration:
		return fmt.Sprintf("%s = Prefix_get_duration(cursor, %d, %d)", target, f.Bits, f.nanoseconds())
	case schema.Struct:
		return fmt.Sprintf("Prefix_read_%s(cursor, &%s)", f.record.name, target)
	}
	return fmt.Sprintf("%s = Prefix_get_%s(cursor)", target, f.Kind)
}

func (w *cHeader) interpolate(r *record) {
	w.line("/* Blends from one state, at t = 0, to a later one, at 1. */")
	w.open("static inline struct Prefix_%[1]s Prefix_interpolate_%[1]s(const struct Prefix_%[1]s *from, const struct Prefix_%[1]s *to, double t) {", r.name)
	w.line("struct Prefix_%s out = *from;", r.name)
	if !slices.ContainsFunc(r.fields, (*field).blends) {
		w.line("(void)to;")
		w.line("(void)t;")
	}
	for _, f := range r.fields {
		if !f.blends() {
			continue
		}
		member, guard := f.name, ""
		if f.nullable() {
			guard = fmt.Sprintf("if (from->%[1]s.present && to->%[1]s.present) ", f.name)
			member += ".value"
		}
		if f.blendsEach() {
			guard += fmt.Sprintf("for (int i = 0; i < %d; i++) ", f.Len)
			member += "[i]"
		}
		w.line("%s%s;", guard, cBlend(f, member))
	}
	w.line("return out;")
	w.end("}")
}

func cBlend(f *field, member string) string {
	function, turn := "linear", ""
	switch {
	case f.Kind == schema.Struct:
		return fmt.Sprintf("out.%[1]s = Prefix_interpolate_%[2]s(&from->%[1]s, &to->%[1]s, t)", member, f.record.name)
	case f.blend() == schema.InterpolateQuaternion:
		return fmt.Sprintf("Prefix_blend_quaternion_%[2]s(from->%[1]s, to->%[1]s, t, out.%[1]s)", member, floatType(f))
	case f.blend() == schema.InterpolateAngle:
		function, turn = "angle", ", "+double(f.Turn)
	case f.Kind == schema.Int:
		function = "signed"
	case f.Kind == schema.Uint:
		function = "unsigned"
	}
	return fmt.Sprintf("out.%[1]s = (%[2]s)Prefix_blend_%[3]s(from->%[1]s, to->%[1]s, t%[4]s)", member, cType(f), function, turn)
}

func (w *cHeader) constant(r *record) string { return w.capitals + "_TYPE_" + strings.ToUpper(r.name) }

func (w *cHeader) entity(entities []*record) {
	w.open("enum Prefix_type {")
	for _, r := range entities {
		w.line("%s,", w.constant(r))
	}
	w.end("};")
	w.line("/* Its strings, bytes, lists and maps refer to the snapshot's bytes. */")
	w.open("struct Prefix_entity {")
	w.line("enum Prefix_type type;")
	w.line("uint64_t id;")
	w.line("uint32_t generation;")
	w.open("union {")
	for _, r := range entities {
		w.line("struct Prefix_%[1]s %[1]s;", r.name)
	}
	w.close("} as;")
	w.end("};")

	w.line("/* Takes the next entity of an open snapshot, if there is one. They come by type and then by id. */")
	w.open("static inline bool Prefix_next(struct Prefix_snapshot *snapshot, struct Prefix_entity *entity) {")
	w.line("struct Prefix_cursor *cursor = &snapshot->rest;")
	w.line("if (!Prefix_key(snapshot, %d)) return false;", len(entities))
	w.line("entity->type = (enum Prefix_type)snapshot->type;")
	w.line("entity->id = snapshot->id;")
	w.line("entity->generation = snapshot->generation;")
	w.line("switch (entity->type) {")
	for _, r := range entities {
		w.open("case %s:", w.constant(r))
		w.line("Prefix_begin(cursor, %d);", r.size().lanes)
		w.line("Prefix_read_%[1]s(cursor, &entity->as.%[1]s);", r.name)
		w.line("break;")
		w.depth--
	}
	w.line("}")
	w.line("return !cursor->failed;")
	w.end("}")

	w.line("/* Checks all of a state, which may be any bytes, and returns whether it is a snapshot. If not, it has no entities. */")
	w.open("static inline bool Prefix_open(struct Prefix_snapshot *snapshot, const void *state, size_t size) {")
	w.line("struct Prefix_snapshot walk = {{NULL, (const uint8_t *)state, size, false}, -1, 0, 0};")
	w.line("struct Prefix_entity entity;")
	w.line("*snapshot = walk;")
	w.line("while (Prefix_next(&walk, &entity)) {}")
	w.line("Prefix_require(&snapshot->rest, !walk.rest.failed);")
	w.line("return !walk.rest.failed;")
	w.end("}")
}
