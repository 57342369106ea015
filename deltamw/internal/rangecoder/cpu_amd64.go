//go:build !purego

package rangecoder

// vectors is read by the assembly, which otherwise jumps to the portable form.
var vectors = HasAVX2()

// HasAVX2 reports whether AVX2, BMI2 and POPCNT can be used. golang.org/x/sys/cpu
// would know, but the core depends on the standard library alone.
func HasAVX2() bool {
	const (
		popcnt, osxsave, avx = 1 << 23, 1 << 27, 1 << 28 // leaf 1, ECX
		avx2, bmi2           = 1 << 5, 1 << 8            // leaf 7, EBX
		xmm, ymm             = 1 << 1, 1 << 2            // the registers that the system saves
	)
	all := func(have, want uint32) bool { return have&want == want }
	leaves, _, _ := cpuid(0)
	_, _, basic := cpuid(1)
	_, extended, _ := cpuid(7)
	return leaves >= 7 && all(basic, popcnt|osxsave|avx) && all(extended, avx2|bmi2) && all(savedRegisters(), xmm|ymm)
}

func cpuid(leaf uint32) (a, b, c uint32)

// savedRegisters faults unless OSXSAVE is set.
func savedRegisters() uint32
