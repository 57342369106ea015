package generate

import "strings"

// changes defines the walk over two snapshots, which gives events and blended entities.
func (w *cHeader) changes(entities []*record) {
	w.declareChange(entities)
	w.pasteWithConstants(`
/* Starts a walk from one state to a later one. Unless both are snapshots, it returns false and the walk is empty. */
static inline bool Prefix_compare(struct Prefix_changes *changes, const void *earlier, size_t earlier_size, const void *later, size_t later_size) {
    bool is_earlier_valid = Prefix_open(&changes->earlier, earlier, earlier_size);
    bool is_later_valid = Prefix_open(&changes->later, later, later_size);
    Prefix_require(&changes->earlier.rest, is_later_valid);
    Prefix_require(&changes->later.rest, is_earlier_valid);
    return is_earlier_valid && is_later_valid;
}`)
	w.nextPair(entities)
	w.pasteWithConstants(`
/* Takes the next entity that was created, changed or removed. */
static inline bool Prefix_next_change(struct Prefix_changes *changes, struct Prefix_change *change) {
    while (Prefix_next_pair(changes, change)) {
        if (change->kind != PREFIX_UNCHANGED) return true;
    }
    return false;
}`)
	w.nextBlend(entities)
}

func (w *cHeader) pasteWithConstants(text string) {
	w.paste(strings.ReplaceAll(text, "PREFIX_", w.capitals+"_"))
	w.line("")
}

func (w *cHeader) declareChange(entities []*record) {
	w.line("enum Prefix_change_kind { %[1]s_CREATED, %[1]s_CHANGED, %[1]s_REMOVED, %[1]s_UNCHANGED };", w.capitals)
	w.line("")
	w.line("/* What became of one entity. A new generation of an id is a removal and then a creation. */")
	w.open("struct Prefix_change {")
	w.line("enum Prefix_change_kind kind;")
	w.line("/* The entity as it is now or, if it was removed, as it last was. */")
	w.line("struct Prefix_entity entity;")
	w.line("/* What a changed entity was before. For the other kinds it equals entity. */")
	w.line("struct Prefix_entity old;")
	w.line("/* Which fields have changed. All of a created entity have, and none of a removed one. */")
	w.open("union {")
	for _, r := range entities {
		w.open("struct {")
		if len(r.fields) == 0 {
			w.line("bool unused;")
		}
		for _, f := range r.fields {
			w.line("bool %s;", f.name)
		}
		w.close("} " + r.name + ";")
	}
	w.close("} differs;")
	w.end("};")
}

func (w *cHeader) nextPair(entities []*record) {
	w.line("/* Takes the next entity of either state, by type and then by id, whether or not it has changed. */")
	w.open("static inline bool Prefix_next_pair(struct Prefix_changes *changes, struct Prefix_change *change) {")
	w.line("struct Prefix_changes bodies = *changes;")
	w.line("bool in_earlier, in_later;")
	w.line("Prefix_pair_keys(&bodies, %d, &in_earlier, &in_later);", len(entities))
	w.line("if (!in_earlier && !in_later) return false;")
	w.line("memset(&change->differs, !in_earlier, sizeof change->differs);")
	w.open("if (!in_earlier || !in_later) {")
	w.line("if (!Prefix_next(in_later ? &changes->later : &changes->earlier, &change->entity)) return false;")
	w.line("change->kind = in_later ? %[1]s_CREATED : %[1]s_REMOVED;", w.capitals)
	w.line("change->old = change->entity;")
	w.line("return true;")
	w.close("}")
	w.line("if (!Prefix_next(&changes->earlier, &change->old) || !Prefix_next(&changes->later, &change->entity)) return false;")
	w.line("bool is_same = Prefix_same(bodies.earlier.rest.at, changes->earlier.rest.at, bodies.later.rest.at, changes->later.rest.at);")
	w.line("change->kind = is_same ? %[1]s_UNCHANGED : %[1]s_CHANGED;", w.capitals)
	w.line("if (is_same) return true;")
	w.line("switch (change->entity.type) {")
	for _, r := range entities {
		w.open("case %s:", w.constant(r))
		w.line("Prefix_begin(&bodies.earlier.rest, %d);", r.size().lanes)
		w.line("Prefix_begin(&bodies.later.rest, %d);", r.size().lanes)
		for _, f := range r.fields {
			own := f.size()
			if f.nullable() {
				own.lanes++
			}
			w.line("change->differs.%s.%s = Prefix_differs(&bodies, %d, %d);", r.name, f.name, own.lanes, own.blobs)
		}
		w.line("break;")
		w.depth--
	}
	w.line("}")
	w.line("return true;")
	w.end("}")
}

func (w *cHeader) nextBlend(entities []*record) {
	w.line("/* Takes the next entity of the earlier state, blended towards the later one. One that is gone by then stays as it was. */")
	w.open("static inline bool Prefix_next_blend(struct Prefix_changes *changes, double t, struct Prefix_entity *entity) {")
	w.line("struct Prefix_change pair;")
	w.open("do {")
	w.line("if (!Prefix_next_pair(changes, &pair)) return false;")
	w.close("} while (pair.kind == " + w.capitals + "_CREATED);")
	w.line("*entity = pair.old;")
	w.line("if (pair.kind != %s_CHANGED) return true;", w.capitals)
	w.line("switch (entity->type) {")
	for _, r := range entities {
		w.open("case %s:", w.constant(r))
		w.line("entity->as.%[1]s = Prefix_interpolate_%[1]s(&pair.old.as.%[1]s, &pair.entity.as.%[1]s, t);", r.name)
		w.line("break;")
		w.depth--
	}
	w.line("}")
	w.line("return true;")
	w.end("}")
}
