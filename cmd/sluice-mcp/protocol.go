package main

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	oldestProtocol = "2024-11-05"
	// batchProtocol is the only version that requires JSON-RPC batches, which the server does not implement.
	batchProtocol = "2025-03-26"
)

// supportedProtocols omits batchProtocol, and the later versions in which a server cannot prompt while a
// connection waits.
var supportedProtocols = []string{"2025-11-25", "2025-06-18", oldestProtocol}

// downgradeBatchProtocol answers a request for batchProtocol with the version before it. The SDK would offer the
// latest, which such a client does not know.
func downgradeBatchProtocol(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		params, isInitialize := request.GetParams().(*mcp.InitializeParams)
		if isInitialize && params != nil && params.ProtocolVersion == batchProtocol {
			params.ProtocolVersion = oldestProtocol
		}
		return next(ctx, method, request)
	}
}
