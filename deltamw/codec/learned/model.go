package learned

import rc "github.com/tickdelta/tickdelta/deltamw/internal/rangecoder"

type model struct {
	tracked  [256]rc.Symbols
	fresh    [16]rc.Symbols
	high     [4]rc.Symbols
	low      [16]rc.Symbols
	jumps    [4]rc.Symbols
	literals rc.Number
	length   rc.Number
	shift    [3]rc.Number
	gap      [16]rc.Symbols
	toEnd    [2]rc.Prob
	more     [16]rc.Prob
}

func initialModel() model {
	var m model
	even := rc.NewSymbols([16]uint16{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, 8)
	for _, s := range [][]rc.Symbols{m.tracked[:], m.fresh[:], m.high[:], m.low[:], m.jumps[:], m.gap[:]} {
		for i := range s {
			s[i] = even
		}
	}
	m.literals, m.length = rc.NewNumber(), rc.NewNumber()
	for i := range m.shift {
		m.shift[i] = rc.NewNumber()
	}
	return m
}
