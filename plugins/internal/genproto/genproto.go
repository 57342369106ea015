// Package genproto keeps google.golang.org/genproto in this module's go.mod.
// Nothing imports it, so no program links it.
//
// kcp-go's dependencies require the genproto of 2019. That version contains the
// packages which gRPC now takes from genproto/googleapis/rpc, so in a game with
// both they are ambiguous imports. Requiring a later genproto, which no longer
// contains them, settles it. Without an import, go mod tidy would drop the line.
package genproto

import _ "google.golang.org/genproto/protobuf/field_mask" // Any package of that module would do.
