// Package csharp has no Go code but tests. They build the C# client in this
// folder with Mono, and run it against the golden vectors and a Go server.
// docs/guides/unity.md is the client's manual.
package csharp
