package stream

// How fast the model learns: a floor, and a span above it that has halved after some symbols.
const (
	eventFloor, eventSpan, eventHalf       = 64, 190, 512
	literalFloor, literalSpan, literalHalf = 32, 160, 512
	changeFloor, changeSpan, changeHalf    = 20, 100, 4096
	maxHotRun                              = 4
)

// The encoder's estimates of what its choices cost. None is part of the format.
const (
	randomSquare, randomLinear  = 384, 24
	farShare, farLeast, farMost = 16, 16, 256

	wrongCost, coldCost, runCost     = 5, 3, 8
	searchAbove, lookUpAbove         = 120, 100
	widelyAbove                      = 400
	shiftPrice, shiftGrowth          = 50, 8
	familiarPrice, farPrice, farGrow = 50, 70, 4
	lostShare                        = 8
	matchGain, hotGain, coldLoss     = 6, 1, 9
	findPrice, findGrow, nearPrice   = 14, 4, 10
	trimMatch, trimWrong, trimHot    = 3, 1, 0
	nearStep                         = 4
	refGood, refLen, refShift        = 30, 3, 8
	refNear, refRec, refFarP, refNo  = 2, 3, 12, 6
	refWrong, refCold, refRun        = 4, 3, 6
	lookAhead, lookBack              = 12, 2
	gramShift                        = 32
	skipShift                        = 5
	denseAbove                       = 16
	lazy                             = 2
)
