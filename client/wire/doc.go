// Package wire is Shoal's public gRPC API: the code generated from the files
// under proto, the codec, the limits, and Failure, the one error type that
// crosses the network. Go programs should use package client instead.
package wire

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate
