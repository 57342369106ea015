package stream

// These constants steer the encoder's choices, and none is part of the format.
// They were fitted to recorded games and made-up messages together, for size and for time.

// The estimated costs, in bits, by which a message's reference is chosen.
const (
	refWrong   = 4 // for each byte that differs
	refRun     = 6 // for each run of those that starts at a cold byte
	refLiteral = 8 // for each byte without a source
	refResize  = 8 // if the lengths differ
	refLength  = 3 // for each two bytes of that difference

	refNearPrice   = 3
	refRecentPrice = 3
	refFarPrice    = 8
	refNonePrice   = 8

	refGood = 71 // above this cost, the recent messages are tried too
)

// These decide when a copy jumps to another source. A cost applies to each unit that [weigh]
// returns, and a price to each jump.
const (
	wrongCost   = 5
	coldCost    = 2
	runCost     = 6
	literalCost = 5

	literalPrice  = 40
	shiftPrice    = 50
	shiftGrowth   = 8 // for each bit of the shift
	familiarPrice = 77
	farPrice      = 70
	farGrowth     = 4 // for each bit of the way

	denseAbove  = 12  // wrong bytes in a span above which hot ones are trouble too
	searchAbove = 120 // the cost above which a better source is sought nearby,
	lookUpAbove = 125 // in the index too,
	widelyAbove = 500 // and at wider shifts
	lookBack    = 2   // the index is asked about the positions from this far before the trouble
	lookAhead   = 15  // to this far after it
)

// These decide when the encoder gives up a copy and sends literals. Shares are in sixteenths.
const (
	lostSpan  = 16 // how many bytes decide
	lostLeast = 8  // this few at the end of a message stay with their copy
	lostShare = 7  // with fewer wrong bytes, the copy goes on
	nearStep  = 4

	// The copy also goes on if this share of the bytes is near its sources.
	alignedShare  = 3  // the fields of a reference are likely to be the same fields
	awayShare     = 5  // other sources may match by chance
	textShare     = 12 // letters are near each other by chance
	alignedWithin = 24

	trimMatch    = 3 // what a copy loses with a byte that matches,
	trimWrong    = 2 // and gains with one that does not
	trimPatience = 8
)

// These decide when the encoder ends a run of literals and starts a copy. Gains, losses and
// prices are in bits.
const (
	matchGain = 5
	coldLoss  = 11
	findPrice = 14 // and the bits of the distance
	nearPrice = 10

	lazy      = 3 // how many later positions may offer a better source
	skipShift = 5 // the search skips one more byte after every 1<<skipShift literals
)

// A jump is coded with an operand, and not with the raw bits of its distance, if the operand
// is below farMost and also below farLeast + distance/farShare.
const (
	farShare = 16
	farLeast = 16
	farMost  = 256
)

// A sample of n literals goes unmodelled if it has no more pairs of equal bytes
// than n*n/randomSquare + n/randomLinear + 1. Noise has about n*n/512.
const (
	randomSquare = 216
	randomLinear = 18
)
