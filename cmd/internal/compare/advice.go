package compare

import "fmt"

// Advice is the conclusion of a comparison.
type Advice struct {
	Helps bool `json:"helps"`
	// Way is the best use of tickdelta, if there is any, and Rival the best way without it.
	Way   string `json:"way"`
	Rival string `json:"rival"`
	Text  string `json:"text"`
	// Code is the lines to add, if it helps.
	Code []string `json:"code,omitempty"`
}

// worthwhile is the share of a cost that a way must stay below, to be worth a change or more work.
const worthwhile = 0.95

// advise takes the outcomes in the order of waysFor.
func advise(outcomes []Outcome, messages int, isState bool) Advice {
	rival := &outcomes[0]
	var best, bestForState *Outcome
	for i := range outcomes {
		o := &outcomes[i]
		switch {
		case !o.Tickdelta && o.Ratio < rival.Ratio:
			rival = o
		// A way that leaves out more than one message in twenty is not small, but slow.
		case !o.Tickdelta || 20*o.Skipped > messages:
		case o.way.needsState && !isState:
			bestForState = better(bestForState, o)
		default:
			best = better(best, o)
		}
	}
	advice := conclude(best, rival)
	if bestForState != nil && better(best, bestForState) == bestForState && bestForState.Ratio < worthwhile*rival.Ratio {
		advice.Text += fmt.Sprintf(" If each message is complete state, pass --state: %s takes %.2f.", bestForState.Name, bestForState.Ratio)
	}
	return advice
}

// better keeps the simpler way unless the next is clearly smaller.
func better(simpler, next *Outcome) *Outcome {
	if simpler == nil || next.Ratio < worthwhile*simpler.Ratio {
		return next
	}
	return simpler
}

func conclude(best, rival *Outcome) Advice {
	if best == nil {
		return Advice{Rival: rival.Name, Text: "tickdelta would not help: no way of using it carried this trace."}
	}
	figures := fmt.Sprintf("%s takes %.2f of today's IP bytes", best.Name, best.Ratio)
	if rival.Ratio < 1 {
		figures += fmt.Sprintf(", and %s %.2f", rival.Name, rival.Ratio)
	}
	advice := Advice{Way: best.Name, Rival: rival.Name}
	if best.Ratio >= worthwhile || rival.Ratio < worthwhile*best.Ratio {
		advice.Text = "tickdelta would not help. At best, " + figures + "."
		return advice
	}
	advice.Helps = true
	advice.Text = "tickdelta would help: " + figures + "."
	if best.Ratio >= worthwhile*rival.Ratio {
		advice.Text = "tickdelta would help, but no more than " + rival.Name + ": " + figures + "."
	}
	advice.Code = best.way.code
	return advice
}
