// Package generated has only tests. They give what internal/generate writes to
// real compilers, and run it. They are here to reach package schematest.
package generated
