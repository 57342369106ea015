package rangecoder

// Uniform codes v as one of n equally likely values. v is below n, and n is 1 to 1<<20.
func (e *Encoder) Uniform(v, n uint32) {
	unit := e.width / uint64(n)
	e.low += unit * uint64(v)
	e.width = unit
	if e.width < minWidth {
		e.shift()
	}
}

// Uniform decodes a value below n that [Encoder.Uniform] coded.
func (d *Decoder) Uniform(n uint32) uint32 {
	unit := d.width / uint64(n)
	v := min(d.point/unit, uint64(n-1))
	d.point -= unit * v
	d.width = unit
	if d.width < minWidth {
		d.shift()
	}
	return uint32(v)
}
