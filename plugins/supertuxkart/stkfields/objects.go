package stkfields

import (
	"fmt"

	"github.com/tickdelta/tickdelta/deltamw/schema"
)

// Bits of a kart's two bytes of flags. Each says that a part is present.
const (
	hasGum       = 9
	hasPlunger   = 10
	hasShield    = 11
	hasNitro     = 12
	hasAnimation = 13
	hasSpin      = 14
	hasImpulse   = 15

	hasBounce     = 1
	hasAttachment = 2
	hasPowerup    = 3
)

const skidSize = 11

func newKart() *layout {
	l := newLayout("kart")
	controls := l.controls()
	flags := controls.flags
	l.visit = inOrder(
		controls.visit,
		ifBit(flags, hasGum, l.u16("gum_ticks")),
		ifBit(flags, hasPlunger, l.u16("plunger_ticks")),
		ifBit(flags, hasShield, l.u16("shield_ticks")),
		ifBit(flags, hasNitro, l.f32("nitro")),
		// An animation, such as a rescue, hardly changes while it lasts.
		ifBit(flags, hasAnimation, restBefore(skidSize)),
		when(flags, 1<<hasAnimation, 0,
			l.body().driven(),
			ifBit(flags, hasSpin, l.u16("spin.ticks"), l.f32("spin.angle")),
			ifBit(flags, hasBounce, l.u8("bounce_ticks")),
			ifBit(flags, hasImpulse, l.u16("impulse.ticks"), l.vector("impulse", l.f32)),
			ifBit(flags, hasAttachment, l.attachment()),
			ifBit(flags, hasPowerup, l.u8("powerup.kind"), l.u8("powerup.count")),
			l.effects("slowdown", func(name string) step {
				return inOrder(l.u16(name+".target"), l.f32(name+".fraction"), l.i16(name+".fade"), l.i16(name+".ticks"))
			}),
			l.effects("speedup", func(name string) step {
				return inOrder(l.u16(name+".speed"), l.i16(name+".ticks"), l.i16(name+".fade"), l.u16(name+".force"))
			}),
		),
		l.u8("skid.state"), l.u16("skid.ticks"), l.f32("skid.factor"), l.f32("skid.rotation"),
	)
	return l
}

func (l *layout) attachment() step {
	const kindMask, parachute, hasOwner, isSwatter = 0x3f, 0, 6, 7
	visitKind, kind := l.number("attachment.kind", schema.Uint, 1)
	return inOrder(
		visitKind, l.i16("attachment.ticks"),
		ifBit(kind, hasOwner, l.u8("attachment.owner")),
		when(kind, kindMask, parachute, l.i16("attachment.speed")),
		ifBit(kind, isSwatter, l.i16("swatter.bomb"), l.u8("swatter.phase"), l.u32("swatter.end"), l.u16("swatter.ticks")),
	)
}

// effects is a byte with a bit for each effect, and then those that are active.
func (l *layout) effects(name string, effect func(name string) step) step {
	visitActive, active := l.number(name+".active", schema.Uint, 1)
	steps := []step{visitActive}
	for bit := range 8 {
		steps = append(steps, ifBit(active, bit, effect(fmt.Sprint(name, bit))))
	}
	return inOrder(steps...)
}

func newProjectile() *layout {
	const animated, pathNumbers = 15, 22
	l := newLayout("projectile")
	only := func(kind byte, then step) step {
		return func(w *walk) {
			if w.id[0] == kind {
				then(w)
			}
		}
	}
	visitAge, age := l.number("age", schema.Uint, 2)
	path := []step{l.u16("path.node")}
	for i := range pathNumbers {
		path = append(path, l.f32(fmt.Sprint("path", i)))
	}
	path = append(path, l.i16("path.expiry"), l.f32("path.height"), l.u16("path.state"), l.u8("sector.node"), l.f32("sector.distance"))
	l.visit = inOrder(
		visitAge,
		only(idBowling, l.u32("gravity")),
		when(age, 1<<animated, 0, l.body().visit, only(idRubberBall, inOrder(path...))),
		restBefore(0),
	)
	return l
}

func newScenery() *layout {
	l := newLayout("scenery")
	l.visit = l.body().visit
	return l
}

func newOther() *layout {
	l := newLayout("other")
	l.visit = restBefore(0)
	return l
}
