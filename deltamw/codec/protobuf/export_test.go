package protobuf

import "github.com/tickdelta/tickdelta/deltamw/codec"

// LooseReader returns a function that gives the loose values of each payload of a chain in turn.
func LooseReader(stream bool) func(payload []byte) ([][]byte, error) {
	current := routeDefault
	inner := fallback.NewDecoder()
	var base codec.Baseline
	return func(payload []byte) (values [][]byte, err error) {
		taken, payload := cutRoute(payload, current)
		current = taken.leaves(current)
		if taken == routeBoth {
			payload, _, _ = cutSized(payload)
		}
		var block codec.Block
		switch {
		case stream && taken != routeRecords && taken != routeStored:
			err = inner.Decode(&block, payload, maxSource)
		case !stream && taken == routeBoth:
			base.State, base.Memo, err = fallback.Decode(nil, base, payload, maxSource)
			if err == nil {
				err = splitLoose(&block, base.State)
			}
		default:
			base = codec.Baseline{}
		}
		if taken != routeBoth {
			return nil, err
		}
		for _, entry := range block.Entries {
			values = append(values, block.Bytes[:entry.Size])
			block.Bytes = block.Bytes[entry.Size:]
		}
		return values, err
	}
}
