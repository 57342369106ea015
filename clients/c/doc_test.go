// Package c_test builds the C client, and tests it against the vectors and against Go.
package c_test
